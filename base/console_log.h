// Sends the lines of base/log.h to standard error. For programs, never for libraries.
#pragma once

#include <string_view>

#include "base/log.h"
#include "base/result.h"

namespace sonde {

// Reads debug, info, warning or error.
Result<LogLevel> ParseLogLevel(std::string_view name);

// For daemons: each line has the time in UTC and its level.
void InstallConsoleLog(LogLevel lowest = LogLevel::kInfo);

// For commands: each line reads "program: level: text".
void InstallCommandLog(std::string_view program, LogLevel lowest = LogLevel::kWarning);

}  // namespace sonde
