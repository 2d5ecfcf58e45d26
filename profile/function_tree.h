// A profile's tree with the detail beneath functions left out: one node for each function path.
// Immutable once built.
#pragma once

#include <algorithm>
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

// Self and total weight, with a row of all value types for each path.
struct PathWeights {
  PathWeights(size_t rows, size_t columns)
      : width(columns), self(rows * width), total(rows * width) {}

  int64_t Larger(size_t row, size_t value) const {
    return std::max(self[row * width + value], total[row * width + value]);
  }

  size_t width;
  std::vector<int64_t> self;
  std::vector<int64_t> total;
};

PathWeights WeighPaths(const Profile& profile, const FunctionTree& tree);

}  // namespace sonde
