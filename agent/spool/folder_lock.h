#pragma once

#include <string>

#include "base/result.h"
#include "base/unique_fd.h"

namespace sonde {

// Creates the data folder if need be, and makes it this agent's alone for as long as the result is
// open. The kernel releases the lock however the agent ends. kConflict if another agent has it.
Result<UniqueFd> LockDataFolder(const std::string& path);

}  // namespace sonde
