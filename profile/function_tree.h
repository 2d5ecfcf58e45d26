// A profile's tree with the detail beneath functions left out: one node for each function path.
// Immutable once built.
#pragma once

#include <vector>

#include "profile/profile.h"

namespace sonde {

using PathId = uint32_t;

inline constexpr PathId kRootPath = 0;

struct FunctionTree {
  struct Path {
    PathId parent = kRootPath;
    FunctionId function = 0;
    bool is_other = false;
    bool recursive = false;  // Its function is also among its callers.
  };

  explicit FunctionTree(const Profile& profile);

  // In preorder with children by name, so the numbering does not depend on the order of samples.
  std::vector<Path> paths;
  std::vector<PathId> path_of_node;
};

}  // namespace sonde
