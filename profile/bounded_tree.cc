#include "profile/bounded_tree.h"

#include <algorithm>
#include <map>

#include "profile/builder.h"
#include "profile/saturating.h"
#include "profile/sift.h"

namespace sonde {
namespace {

// The weight of some [other]s, as seen from each path of a tree.
struct Reach {
  std::vector<int64_t> above;   // Of those that hang from its callers, and so may hide it.
  std::vector<int64_t> within;  // Of those that hang from it or from beneath it.
};

// Numbers the function paths of several profiles alike. An [other] has the number of its parent.
std::vector<NodeId> Place(const Profile& profile, ProfileBuilder& paths,
                          std::vector<NodeId>& parents) {
  std::vector<FrameId> frames;
  frames.reserve(profile.functions.size());
  for (const Function& function : profile.functions) {
    frames.push_back(paths.InternFrameOf({.function = paths.InternFunction(function)}));
  }
  std::vector<NodeId> places(profile.nodes.size());
  for (NodeId node = 1; node < places.size(); ++node) {
    const NodeId parent = places[profile.nodes[node].parent];
    const FrameId frame = frames[profile.frames[profile.nodes[node].frame].function];
    places[node] = profile.IsOther(node) ? parent : paths.Child(parent, frame);
    if (places[node] == parents.size()) parents.push_back(parent);
  }
  return places;
}

Reach ReachOf(const Profile& cut, const BoundedTree& bounded) {
  ProfileBuilder paths;
  std::vector<NodeId> parents(1);
  const std::vector<NodeId> of_cut = Place(cut, paths, parents);
  const std::vector<NodeId> of_shown = Place(bounded.shown, paths, parents);
  std::vector<int64_t> above(parents.size());
  std::vector<int64_t> within(parents.size());
  for (size_t stack = 0; stack < cut.stacks.size(); ++stack) {
    const NodeId leaf = cut.stacks[stack].leaf;
    if (cut.IsOther(leaf)) within[of_cut[leaf]] += cut.ValuesOf(stack)[cut.default_value];
  }
  for (size_t i = 1; i < parents.size(); ++i) above[i] = above[parents[i]] + within[parents[i]];
  for (size_t i = parents.size() - 1; i > 0; --i) within[parents[i]] += within[i];

  Reach reach{std::vector<int64_t>(bounded.slack.size()),
              std::vector<int64_t>(bounded.slack.size())};
  for (NodeId node = 0; node < of_shown.size(); ++node) {
    reach.above[bounded.tree.path_of_node[node]] = above[of_shown[node]];
    reach.within[bounded.tree.path_of_node[node]] = within[of_shown[node]];
  }
  return reach;
}

int64_t Remainder(const Profile& profile) {
  int64_t sum = 0;
  for (const Dropped& part : profile.dropped) {
    AddSaturating(sum, part.remainder[profile.default_value]);
  }
  return sum;
}

// Any [other] may hide a stack that ends in a given function, but no more than the cuts recorded as
// that function's own weight. `missing` is the weight that may not be in the tree at all.
void BoundInverted(const Profile& upright, int64_t missing, BoundedTree& bounded) {
  std::map<std::pair<std::string_view, FrameKind>, int64_t> hidden;
  for (const Dropped& part : upright.dropped) {
    for (size_t row = 0; row < part.functions.size(); ++row) {
      const Function& function = upright.functions[part.functions[row]];
      AddSaturating(hidden[{function.name, function.kind}],
                    part.self[row * part.remainder.size() + upright.default_value]);
    }
  }
  const int64_t remainder = Remainder(upright);
  int64_t most = upright.TruncatedWeight();
  AddSaturating(most, missing);
  bounded.slack[kRootPath] = missing;
  for (PathId path = 1; path < bounded.slack.size(); ++path) {
    const FunctionTree::Path& link = bounded.tree.paths[path];
    const Function& function = bounded.shown.functions[link.function];
    int64_t slack = bounded.slack[link.parent];
    if (link.parent == kRootPath) {
      slack = hidden[{function.name, function.kind}];
      AddSaturating(slack, remainder);
    }
    bounded.slack[path] = std::min(slack, most);
  }
}

}  // namespace

Result<BoundedTree> BoundTree(Profile sum, NodeBounds bounds, const View& view) {
  if (!view.value.empty()) {
    SONDE_ASSIGN(sum.default_value, sum.FindValue(view.value));
  }
  const bool sifts = view.HasPatterns() || view.invert;
  const Sifted sifted = sifts ? Sift(std::move(sum), view) : Sifted{.kept = std::move(sum)};
  SONDE_ASSIGN(Profile shown,
               ApplyView(sifted.kept, {.max_nodes = view.max_nodes,
                                       .invert = view.invert,
                                       .max_inverted_nodes = view.max_inverted_nodes}));
  BoundedTree bounded{.shown = std::move(shown)};
  if (view.invert || !view.hide.empty()) {
    // These are not the windows' paths, so only the root's bound carries over.
    const BoundedTree root;
    bounded.slack.assign(bounded.tree.paths.size(),
                         std::move(bounds).Slack(root.shown, root.tree, view.call_site).front());
  } else {
    bounded.slack = std::move(bounds).Slack(bounded.shown, bounded.tree, view.call_site);
  }

  const int64_t most_left_out = std::min(sifted.undecided.Total(), Remainder(sifted.kept));
  if (view.invert) {
    int64_t missing = bounded.slack[kRootPath];
    AddSaturating(missing, most_left_out);
    BoundInverted(sifted.kept, missing, bounded);
  } else if (sifts) {
    const Reach undecided = ReachOf(sifted.undecided, bounded);
    const Reach kept = view.hide.empty() ? Reach() : ReachOf(sifted.kept, bounded);
    for (PathId path = 0; path < bounded.slack.size(); ++path) {
      const int64_t above = view.hide.empty() ? 0 : undecided.above[path];
      AddSaturating(bounded.slack[path], std::min(undecided.within[path] + above, most_left_out));
      if (!view.hide.empty()) AddSaturating(bounded.slack[path], kept.above[path]);
    }
  }
  for (PathId path = 1; path < bounded.slack.size(); ++path) {
    if (bounded.tree.paths[path].is_other) bounded.slack[path] = 0;
  }
  return bounded;
}

}  // namespace sonde
