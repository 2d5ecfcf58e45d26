// Where a preloaded process writes its profile, so that no process of a tree overwrites another's.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace sonde {

// Whether the parent process records to the same `pattern`, the value of SONDE_OUTPUT.
bool ParentRecordsTo(std::string_view pattern);

// Expands %p and %%. A descendant's path gets its pid even without %p. If this process has written
// the file before an exec, the result has a number as well. Any thread may call it.
Result<std::string> ChooseOutputPath(std::string_view pattern, bool is_descendant);

}  // namespace sonde
