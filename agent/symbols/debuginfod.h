// Downloads debug files with elfutils' libdebuginfod, loaded on first use. Any thread may call it.
#pragma once

#include <string>

#include "agent/symbols/isolation.h"
#include "base/result.h"

namespace sonde {

// Whether DEBUGINFOD_URLS names a server.
bool DebuginfodIsConfigured();

// The file's path in the library's cache. ErrorKind::kNotFound when no server has it, and
// ErrorKind::kInvalid when it is too large; any other error will likely befall the next file too.
Result<std::string> DownloadDebugFile(const std::string& build_id, const Isolation& isolation);

}  // namespace sonde
