// Folded stacks: a line for each function path, as flame graph tools read them. Pure functions.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "profile/profile.h"

namespace sonde {

// A line needs a frame, and the weight of an empty stack must not vanish.
inline constexpr std::string_view kNoStack = "[no stack]";

inline constexpr std::string_view kKernelSuffix = "_[k]";

// The default value, in sorted lines. Each key of `by` goes in front of the root as KEY=VALUE.
Result<std::string> WriteFolded(const Profile& profile, const std::vector<std::string>& by);

}  // namespace sonde
