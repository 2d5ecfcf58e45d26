// The tree of function paths as JSON, for drawing a flame graph. A pure function.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "profile/function_tree.h"

namespace sonde {

// One object and a line break; docs/results.md describes it. `slack` has, for each path of `tree`,
// how far its upper bound is above its total. Each key of `by` is a level of nodes under the root.
// Fails with ErrorKind::kLimit if the groups make too many nodes.
Result<std::string> TreeJson(const Profile& profile, const FunctionTree& tree,
                             std::span<const int64_t> slack, const std::vector<std::string>& by);

}  // namespace sonde
