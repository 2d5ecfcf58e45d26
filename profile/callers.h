// Who calls a function, and what it calls. A pure function.
#pragma once

#include <string>

#include "profile/top.h"

namespace sonde {

// `table` is that of all of `profile`, which is not inverted. `wanted` is a name, or else a regex
// that matches one. Otherwise the error is ErrorKind::kInvalid, and lists candidates.
Result<FunctionCalls> FindCalls(const Profile& profile, const TopTable& table,
                                const std::string& wanted);

}  // namespace sonde
