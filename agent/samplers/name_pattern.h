// Compiles the glob of --name. Any thread may call it.
#pragma once

#include <string_view>

#include "base/result.h"
#include "bpf/name_pattern.h"

namespace sonde {

// `*`, `?`, `[...]` and backslash mean what they do to a shell, byte by byte.
Result<sonde_name_pattern> CompileNamePattern(std::string_view glob);

}  // namespace sonde
