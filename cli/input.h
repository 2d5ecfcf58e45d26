// The profile files that a command reads. For the main thread.
#pragma once

#include <string>
#include <vector>

#include "base/command_line.h"
#include "profile/profile.h"

namespace sonde {

// FILE..., of which one is required.
void AddInputFiles(Command& command, std::vector<std::string>* paths);

// Their sum. `-` is standard input. An error names its file, and is never wrong usage.
Result<Profile> ReadProfiles(const std::vector<std::string>& paths);

}  // namespace sonde
