#include "profile/graft.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <utility>

#include "base/text.h"
#include "profile/copier.h"
#include "profile/filter.h"
#include "profile/function_tree.h"
#include "profile/saturating.h"

namespace sonde {
namespace {

// Whether the nodes of the coarse tree have all their weight. Those that an earlier graft added
// above a call site have only that call site's.
enum class Coarse { kExact, kGrafted };

// Unites two trees. Each gives a lower bound for the self and total weight of a node in a label
// set, so the larger holds, and what a node's self weight and children leave over is its [other].
class TreeUnion {
 public:
  TreeUnion(const Profile& coarse, const Profile& fine, Coarse kind)
      : kind_(kind),
        width_(coarse.value_types.size()),
        builder_(coarse.value_types),
        copier_(coarse, builder_) {
    Read(coarse, copier_, kCoarse);
    ProfileCopier fine_copier(fine, builder_);
    Read(fine, fine_copier, kFine);
    cells_.resize(parents_.size());
    visited_.resize(parents_.size());
  }

  // The result has the coarse tree's `dropped`, and nodes that no stack uses.
  Result<Profile> Finish(const std::vector<Dropped>& dropped) && {
    for (const auto& [labels, leaves] : leaves_) SONDE_TRY(Unite(labels, leaves));
    return std::move(copier_).Finish(dropped);
  }

 private:
  static constexpr size_t kCoarse = 0;
  static constexpr size_t kFine = 1;

  struct Leaf {
    size_t side;
    NodeId node;  // For an [other], its parent.
    bool is_other;
    std::span<const int64_t> values;
  };

  // Unsigned, since the sum of two trees' weights must fit.
  struct Cell {
    std::array<uint64_t, 2> self{};
    std::array<uint64_t, 2> total{};
    uint64_t children = 0;
  };

  void Read(const Profile& source, ProfileCopier& copier, size_t side) {
    for (NodeId node = 1; node < source.nodes.size(); ++node) {
      const NodeId copy = copier.CopyNode(node);
      if (copy == parents_.size()) parents_.push_back(copier.CopyNode(source.nodes[node].parent));
    }
    for (size_t stack = 0; stack < source.stacks.size(); ++stack) {
      const auto [leaf, labels] = source.stacks[stack];
      const bool is_other = source.IsOther(leaf);
      leaves_[copier.CopyLabels(labels)].push_back(
          {side, copier.CopyNode(is_other ? source.nodes[leaf].parent : leaf), is_other,
           source.ValuesOf(stack)});
    }
  }

  // The nodes on the paths to `leaves`, children first.
  std::vector<NodeId> NodesAbove(const std::vector<Leaf>& leaves) {
    std::vector<NodeId> nodes;
    for (const Leaf& leaf : leaves) {
      for (NodeId up = leaf.node; !visited_[up]; up = parents_[up]) {
        visited_[up] = true;
        nodes.push_back(up);
      }
    }
    for (const NodeId node : nodes) visited_[node] = false;
    std::ranges::sort(nodes, std::greater());
    return nodes;
  }

  Status Unite(LabelSetId labels, const std::vector<Leaf>& leaves) {
    const std::vector<NodeId> nodes = NodesAbove(leaves);
    std::vector<int64_t> selves(nodes.size() * width_);
    std::vector<int64_t> others(selves.size());
    for (size_t value = 0; value < width_; ++value) {
      for (const Leaf& leaf : leaves) {
        Cell& cell = cells_[leaf.node];
        cell.total[leaf.side] += leaf.values[value];
        if (!leaf.is_other) cell.self[leaf.side] += leaf.values[value];
      }
      for (size_t i = 0; i < nodes.size(); ++i) {
        const Cell cell = std::exchange(cells_[nodes[i]], {});
        const uint64_t self = std::ranges::max(cell.self);
        const uint64_t total = std::max(std::ranges::max(cell.total), self + cell.children);
        const bool fixed =
            nodes[i] == kRootNode || (kind_ == Coarse::kExact && cell.total[kCoarse] > 0);
        if (fixed && (total != cell.total[kCoarse] || self != cell.self[kCoarse])) {
          return Fail(ErrorKind::kInvalid, "its weights contradict those of its window");
        }
        selves[i * width_ + value] = static_cast<int64_t>(self);
        others[i * width_ + value] = static_cast<int64_t>(total - self - cell.children);
        if (nodes[i] == kRootNode) continue;
        Cell& parent = cells_[parents_[nodes[i]]];
        parent.children += total;
        for (const size_t side : {kCoarse, kFine}) parent.total[side] += cell.total[side];
      }
    }
    for (size_t i = 0; i < nodes.size(); ++i) {
      const std::span self(&selves[i * width_], width_);
      const std::span other(&others[i * width_], width_);
      if (std::ranges::max(self) > 0) builder_.AddWeight(nodes[i], labels, self);
      if (std::ranges::max(other) > 0) {
        builder_.AddWeight(builder_.Child(nodes[i], builder_.OtherFrame()), labels, other);
      }
    }
    return {};
  }

  Coarse kind_;
  size_t width_;
  ProfileBuilder builder_;
  ProfileCopier copier_;
  std::vector<NodeId> parents_ = {kRootNode};
  std::map<LabelSetId, std::vector<Leaf>> leaves_;
  std::vector<Cell> cells_;    // By node. All zero between uses.
  std::vector<bool> visited_;  // Likewise.
};

// For each function, its self weight in each value type and then its total weight in each.
using FunctionKey = std::pair<std::string_view, FrameKind>;
using FunctionWeights = std::map<FunctionKey, std::vector<int64_t>>;

std::vector<int64_t>& RowOf(FunctionWeights& weights, const Profile& profile, FunctionId id) {
  const Function& function = profile.functions[id];
  return weights.try_emplace({function.name, function.kind}, 2 * profile.value_types.size())
      .first->second;
}

FunctionWeights WeighShown(const Profile& profile) {
  const FunctionTree tree(profile);
  const PathWeights paths = WeighPaths(profile, tree);
  const size_t width = paths.width;
  FunctionWeights weights;
  for (PathId path = 1; path < tree.paths.size(); ++path) {
    if (tree.paths[path].is_other) continue;
    std::vector<int64_t>& row = RowOf(weights, profile, tree.paths[path].function);
    for (size_t value = 0; value < width; ++value) {
      row[value] += paths.self[path * width + value];
      if (!tree.paths[path].recursive) row[width + value] += paths.total[path * width + value];
    }
  }
  return weights;
}

// The bounds and label sets of all of `united.dropped` as one part, without rows.
Dropped BoundsOfRest(const Profile& united) {
  const size_t width = united.value_types.size();
  Dropped rest{.remainder = std::vector<int64_t>(width), .heaviest = std::vector<int64_t>(width)};
  for (const Dropped& part : united.dropped) {
    for (size_t value = 0; value < width; ++value) {
      AddSaturating(rest.remainder[value], part.remainder[value]);
      AddSaturating(rest.heaviest[value], part.heaviest[value]);
    }
  }
  for (const Stack& stack : united.stacks) {
    if (united.IsOther(stack.leaf)) rest.label_sets.push_back(stack.labels);
  }
  SortUnique(rest.label_sets);
  return rest;
}

// Takes what `united` shows beyond `coarse` out of the table of dropped functions.
Result<Dropped> StillDropped(const Profile& coarse, const Profile& united) {
  const size_t width = united.value_types.size();
  Dropped rest = BoundsOfRest(united);
  FunctionWeights known = WeighShown(coarse);
  for (const Dropped& part : united.dropped) {
    for (size_t i = 0; i < part.functions.size(); ++i) {
      std::vector<int64_t>& row = RowOf(known, united, part.functions[i]);
      for (size_t value = 0; value < width; ++value) {
        AddSaturating(row[value], part.self[i * width + value]);
        AddSaturating(row[width + value], part.total[i * width + value]);
      }
    }
  }
  FunctionWeights shown = WeighShown(united);
  for (FunctionId function = 0; function < united.functions.size(); ++function) {
    std::vector<int64_t>& hidden = RowOf(known, united, function);
    const std::vector<int64_t>& visible = RowOf(shown, united, function);
    for (size_t cell = 0; cell < hidden.size(); ++cell) {
      if (visible[cell] - hidden[cell] > rest.remainder[cell % width]) {
        return Fail(ErrorKind::kInvalid, "it gives {} more weight than its window does",
                    Quote(united.functions[function].name));
      }
      hidden[cell] = std::max<int64_t>(0, hidden[cell] - visible[cell]);
    }
    if (std::ranges::max(hidden) == 0) continue;
    rest.functions.push_back(function);
    rest.self.insert(rest.self.end(), hidden.begin(), hidden.begin() + width);
    rest.total.insert(rest.total.end(), hidden.begin() + width, hidden.end());
  }
  return rest;
}

// `fine` is a cut of some of the stacks that `coarse` is a cut of.
Result<Profile> Unite(const Profile& coarse, const Profile& fine, Coarse kind) {
  if (coarse.value_types != fine.value_types) {
    return Fail(ErrorKind::kInvalid, "it has other values than its window");
  }
  SONDE_ASSIGN(Profile united, TreeUnion(coarse, fine, kind).Finish(coarse.dropped));
  SONDE_ASSIGN(Dropped rest, StillDropped(coarse, united));
  united.dropped.clear();
  if (!rest.label_sets.empty()) united.dropped.push_back(std::move(rest));
  return Compact(united);
}

bool StartsWith(const CallSite& path, const CallSite& prefix) {
  return std::ranges::mismatch(prefix, path).in1 == prefix.end();
}

}  // namespace

Status CheckRefinement(const Profile& first, const Cut& refinement) {
  const auto& [call_site, profile] = refinement;
  const Profile inside = Filter(profile, {}, call_site);
  for (size_t value = 0; value < profile.value_types.size(); ++value) {
    if (inside.Total(value) != profile.Total(value)) {
      return Fail(ErrorKind::kInvalid, "it has stacks outside its call site");
    }
  }
  SONDE_TRY(Unite(first, profile, Coarse::kExact));
  // Nor may it lack what the window is known to have there.
  SONDE_TRY(Unite(profile, Filter(first, {}, call_site), Coarse::kExact));
  return {};
}

Result<Profile> Graft(std::span<const Cut> cuts, const CallSite& wanted) {
  const Cut* trunk = &cuts.front();
  for (const Cut& cut : cuts) {
    if (cut.call_site.size() > trunk->call_site.size() && StartsWith(wanted, cut.call_site)) {
      trunk = &cut;
    }
  }
  Profile grafted = trunk->profile;
  for (const Cut& cut : cuts) {
    if (&cut == trunk) continue;
    SONDE_ASSIGN(grafted,
                 Unite(grafted, Filter(cut.profile, {}, trunk->call_site), Coarse::kGrafted));
  }
  return grafted;
}

}  // namespace sonde
