// The tree that a view makes of merged windows, with a bound on each node. A pure function.
#pragma once

#include <vector>

#include "profile/bounds.h"
#include "profile/view.h"

namespace sonde {

struct BoundedTree {
  Profile shown;
  FunctionTree tree{shown};
  std::vector<int64_t> slack;  // As from NodeBounds::Slack.
};

// `sum` has been filtered by the `where` and `call_site` of `view`, and `bounds` is of its windows.
Result<BoundedTree> BoundTree(Profile sum, NodeBounds bounds, const View& view);

}  // namespace sonde
