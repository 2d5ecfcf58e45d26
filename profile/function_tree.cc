#include "profile/function_tree.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "profile/id_index.h"

namespace sonde {
namespace {

using Path = FunctionTree::Path;

// In the order in which the profile's nodes first reach them.
std::vector<Path> FindPaths(const Profile& profile, std::vector<PathId>& path_of_node) {
  std::vector<Path> paths(1);
  IdIndex index;
  for (NodeId node = 1; node < profile.nodes.size(); ++node) {
    const PathId parent = path_of_node[profile.nodes[node].parent];
    const FunctionId function = profile.frames[profile.nodes[node].frame].function;
    path_of_node[node] = index.FindOrAdd(HashOf(parent, function), paths.size(), [&](uint32_t i) {
      return paths[i].parent == parent && paths[i].function == function;
    });
    if (path_of_node[node] == paths.size()) {
      paths.push_back({parent, function, profile.IsOther(node)});
    }
  }
  return paths;
}

// Each path's place in preorder.
std::vector<PathId> Preorder(const Profile& profile, const std::vector<Path>& paths) {
  std::vector<uint32_t> sizes(paths.size(), 1);
  for (size_t path = paths.size() - 1; path > 0; --path) sizes[paths[path].parent] += sizes[path];

  std::vector<PathId> by_parent(paths.size() - 1);
  std::iota(by_parent.begin(), by_parent.end(), 1);
  const auto key = [&](PathId path) {
    const Function& function = profile.functions[paths[path].function];
    return std::tie(paths[path].parent, function.name, function.kind);
  };
  std::sort(by_parent.begin(), by_parent.end(),
            [&](PathId a, PathId b) { return key(a) < key(b); });

  // A parent's id is below its children's, so it has its place before they need it.
  std::vector<PathId> places(paths.size());
  PathId parent = kRootPath;
  PathId next = 1;
  for (const PathId path : by_parent) {
    if (paths[path].parent != parent) {
      parent = paths[path].parent;
      next = places[parent] + 1;
    }
    places[path] = next;
    next += sizes[path];
  }
  return places;
}

void MarkRecursion(std::vector<Path>& preorder, size_t functions) {
  std::vector<uint32_t> on_stack(functions);
  for (PathId path = 1; path < preorder.size(); ++path) {
    for (PathId left = path - 1; left != preorder[path].parent; left = preorder[left].parent) {
      --on_stack[preorder[left].function];
    }
    preorder[path].recursive = on_stack[preorder[path].function]++ > 0;
  }
}

}  // namespace

FunctionTree::FunctionTree(const Profile& profile) : path_of_node(profile.nodes.size()) {
  const std::vector<Path> found = FindPaths(profile, path_of_node);
  const std::vector<PathId> places = Preorder(profile, found);
  paths.resize(found.size());
  for (PathId path = 1; path < found.size(); ++path) {
    paths[places[path]] = found[path];
    paths[places[path]].parent = places[found[path].parent];
  }
  for (PathId& path : path_of_node) path = places[path];
  MarkRecursion(paths, profile.functions.size());
}

PathWeights WeighPaths(const Profile& profile, const FunctionTree& tree) {
  const size_t width = profile.value_types.size();
  PathWeights weights(tree.paths.size(), width);
  for (size_t stack = 0; stack < profile.stacks.size(); ++stack) {
    const size_t row = tree.path_of_node[profile.stacks[stack].leaf] * width;
    for (size_t v = 0; v < width; ++v) weights.self[row + v] += profile.ValuesOf(stack)[v];
  }
  weights.total = weights.self;
  for (size_t path = tree.paths.size() - 1; path > 0; --path) {
    const size_t parent_row = tree.paths[path].parent * width;
    for (size_t v = 0; v < width; ++v) {
      weights.total[parent_row + v] += weights.total[path * width + v];
    }
  }
  return weights;
}

}  // namespace sonde
