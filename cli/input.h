// The profile files that a command reads. For the main thread.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/command_line.h"
#include "profile/profile.h"

namespace sonde {

// FILE..., of which one is required.
void AddInputFiles(Command& command, std::vector<std::string>* paths);

void AddFoldedUnitFlag(Command& command, std::optional<std::string>* unit);

// Their sum. `-` is standard input. An error in a file names it, and is never wrong usage.
Result<Profile> ReadProfiles(const std::vector<std::string>& paths,
                             const std::optional<std::string>& folded_unit = {});

}  // namespace sonde
