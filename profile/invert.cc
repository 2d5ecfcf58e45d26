#include "profile/invert.h"

#include "profile/copier.h"
#include "profile/cut_weight.h"
#include "profile/id_index.h"
#include "profile/saturating.h"

namespace sonde {
namespace {

// Deep recursion can take quadratic time without making many nodes.
constexpr size_t kMaxStepsPerNode = 16;

// The callers of an [other] leave the tree too, so the functions' weights become bounds.
void LoosenDropped(Profile& profile) {
  AccountForEveryOther(profile);
  CutWeight others(profile);
  for (size_t stack = 0; stack < profile.stacks.size(); ++stack) {
    if (profile.IsOther(profile.stacks[stack].leaf)) others.Add(stack);
  }
  for (Dropped& part : profile.dropped) {
    ForgetFunctions(part);
    for (size_t value = 0; value < part.remainder.size(); ++value) {
      AddSaturating(part.remainder[value], others.In(part, value));
      AddSaturating(part.heaviest[value], others.In(part, value));
    }
  }
}

// Gives the new nodes, and points the stacks at them.
Result<std::vector<Node>> Reverse(Profile& profile, size_t max_nodes) {
  std::vector<Node> nodes(1);
  IdIndex index;
  std::vector<NodeId> ends(profile.nodes.size(), kRootNode);
  size_t steps = 0;
  for (Stack& stack : profile.stacks) {
    NodeId& end = ends[stack.leaf];
    for (NodeId up = end == kRootNode ? stack.leaf : kRootNode; up != kRootNode; ++steps) {
      const Node next{end, profile.nodes[up].frame};
      end = index.FindOrAdd(HashOf(next.parent, next.frame), nodes.size(), [&](uint32_t i) {
        return nodes[i].parent == next.parent && nodes[i].frame == next.frame;
      });
      if (end == nodes.size()) nodes.push_back(next);
      if (nodes.size() > max_nodes || steps / kMaxStepsPerNode > max_nodes) {
        return Fail(ErrorKind::kLimit,
                    "the inverted tree passes the limit of {} nodes, or {} frames in all stacks; "
                    "narrow the view by a selector, a call site or a regex",
                    max_nodes, max_nodes * kMaxStepsPerNode);
      }
      up = profile.IsOther(up) ? kRootNode : profile.nodes[up].parent;
    }
    stack.leaf = end;
  }
  return nodes;
}

}  // namespace

Result<Profile> Invert(Profile profile, size_t max_nodes) {
  LoosenDropped(profile);
  SONDE_ASSIGN(profile.nodes, Reverse(profile, max_nodes));
  // A frame's parent is no longer its caller.
  for (Frame& frame : profile.frames) frame.inlined = false;
  profile.quality.notes.insert("the tree is inverted: a function's children are its callers");
  return Compact(profile);
}

}  // namespace sonde
