#include "profile/truncate.h"

#include <algorithm>
#include <tuple>

#include "profile/copier.h"
#include "profile/function_tree.h"

namespace sonde {
namespace {

// Also with a row for each function.
using Weights = PathWeights;

// An [other] of an earlier cut is never kept: it joins its parent's new one.
std::vector<bool> ChoosePaths(const FunctionTree& tree, const Weights& weights, size_t value,
                              size_t max_nodes) {
  std::vector<uint32_t> dropped_children(tree.paths.size());
  std::vector<PathId> candidates;
  for (PathId path = 1; path < tree.paths.size(); ++path) {
    ++dropped_children[tree.paths[path].parent];
    if (!tree.paths[path].is_other) candidates.push_back(path);
  }
  // A parent weighs at least as much as its child and has the lower id, so it sorts first.
  const auto key = [&](PathId path) {
    return std::pair(-weights.total[path * weights.width + value], path);
  };
  std::sort(candidates.begin(), candidates.end(),
            [&](PathId a, PathId b) { return key(a) < key(b); });

  std::vector<bool> kept(tree.paths.size());
  kept[kRootPath] = true;
  size_t nodes = 1;  // The root's [other].
  for (const PathId path : candidates) {
    const bool needs_marker = dropped_children[path] > 0;
    const bool frees_marker = --dropped_children[tree.paths[path].parent] == 0;
    nodes += 1 + (needs_marker ? 1 : 0) - (frees_marker ? 1 : 0);
    if (nodes > max_nodes) break;
    kept[path] = true;
  }
  return kept;
}

// Lists the heaviest functions in `dropped`, and bounds the rest.
void ListFunctions(const Profile& profile, const Weights& hidden, size_t max_functions,
                   Dropped& dropped) {
  const size_t width = hidden.width;
  std::vector<FunctionId>& listed = dropped.functions;
  for (FunctionId function = 0; function < profile.functions.size(); ++function) {
    bool weighs = false;
    for (size_t v = 0; v < width; ++v) weighs |= hidden.Larger(function, v) > 0;
    if (weighs) listed.push_back(function);
  }
  const auto key = [&](FunctionId id) {
    const Function& function = profile.functions[id];
    return std::tuple(-hidden.Larger(id, profile.default_value), std::string_view(function.name),
                      function.kind);
  };
  std::sort(listed.begin(), listed.end(),
            [&](FunctionId a, FunctionId b) { return key(a) < key(b); });
  for (; listed.size() > max_functions; listed.pop_back()) {
    for (size_t v = 0; v < width; ++v) {
      dropped.remainder[v] = std::max(dropped.remainder[v], hidden.Larger(listed.back(), v));
    }
  }
  // Similar names compress better side by side.
  std::sort(listed.begin(), listed.end(), [&](FunctionId a, FunctionId b) {
    return profile.functions[a].name < profile.functions[b].name;
  });
  for (const FunctionId function : listed) {
    for (size_t v = 0; v < width; ++v) {
      dropped.self.push_back(hidden.self[function * width + v]);
      dropped.total.push_back(hidden.total[function * width + v]);
    }
  }
}

Dropped WeighDropped(const Profile& profile, const FunctionTree& tree, const Weights& weights,
                     const std::vector<bool>& kept, size_t max_functions) {
  const size_t width = weights.width;
  Dropped dropped{.remainder = std::vector<int64_t>(width),
                  .heaviest = std::vector<int64_t>(width)};
  Weights hidden(profile.functions.size(), width);
  for (PathId path = 1; path < tree.paths.size(); ++path) {
    if (kept[path] || tree.paths[path].is_other) continue;
    const size_t row = tree.paths[path].function * width;
    for (size_t v = 0; v < width; ++v) {
      const int64_t total = weights.total[path * width + v];
      hidden.self[row + v] += weights.self[path * width + v];
      if (!tree.paths[path].recursive) hidden.total[row + v] += total;
      dropped.heaviest[v] = std::max(dropped.heaviest[v], total);
    }
  }
  ListFunctions(profile, hidden, max_functions, dropped);
  return dropped;
}

}  // namespace

size_t CountNodes(const Profile& profile) { return FunctionTree(profile).paths.size() - 1; }

Profile Truncate(const Profile& profile, size_t max_nodes, size_t max_functions) {
  const FunctionTree tree(profile);
  if (tree.paths.size() - 1 <= max_nodes) return Compact(profile);
  const Weights weights = WeighPaths(profile, tree);
  const std::vector<bool> kept = ChoosePaths(tree, weights, profile.default_value, max_nodes);
  Dropped dropped = WeighDropped(profile, tree, weights, kept, max_functions);

  std::vector<NodeId> last_kept(profile.nodes.size());
  for (NodeId node = 1; node < last_kept.size(); ++node) {
    last_kept[node] = kept[tree.path_of_node[node]] ? node : last_kept[profile.nodes[node].parent];
  }
  ProfileBuilder builder(profile.value_types);
  ProfileCopier copier(profile, builder);
  const FrameId other = builder.OtherFrame();
  for (size_t stack = 0; stack < profile.stacks.size(); ++stack) {
    const auto [leaf, labels] = profile.stacks[stack];
    NodeId node = copier.CopyNode(last_kept[leaf]);
    if (last_kept[leaf] != leaf) {
      node = builder.Child(node, other);
      const bool as_before = profile.IsOther(leaf) && last_kept[leaf] == profile.nodes[leaf].parent;
      if (!as_before) dropped.label_sets.push_back(labels);
    }
    builder.AddWeight(node, copier.CopyLabels(labels), profile.ValuesOf(stack));
  }
  std::vector<Dropped> parts = profile.dropped;
  parts.push_back(std::move(dropped));
  return std::move(copier).Finish(std::move(parts));
}

}  // namespace sonde
