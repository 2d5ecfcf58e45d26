// The folder that a controller keeps its state in.
#pragma once

#include <string>

#include "base/result.h"
#include "base/unique_fd.h"

namespace sonde {

inline std::string DatabasePath(const std::string& folder) { return folder + "/controller.db"; }

// Creates the folder if need be, and keeps other controllers from it while the result lives.
Result<UniqueFd> LockDataFolder(const std::string& folder);

}  // namespace sonde
