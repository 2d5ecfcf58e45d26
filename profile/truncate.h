// Cuts a call tree down without losing weight. Pure functions; any thread may call them.
#pragma once

#include "profile/profile.h"

namespace sonde {

inline constexpr size_t kDefaultUploadNodes = 8192;
inline constexpr size_t kMaxUploadNodes = size_t{1} << 20;
inline constexpr size_t kMaxExactFunctions = 16'384;

// The number of distinct function paths, markers included. This is what `max_nodes` limits: lines,
// addresses and label sets are detail beneath a node.
size_t CountNodes(const Profile& profile);

// Keeps the heaviest nodes by the default value's total. Each parent's other children become one
// [other] leaf, and what they held goes to Profile::dropped, for the `max_functions` heaviest
// functions. `max_nodes` is at least 1. Ties go by name, so the order of samples does not matter.
Profile Truncate(const Profile& profile, size_t max_nodes,
                 size_t max_functions = kMaxExactFunctions);

}  // namespace sonde
