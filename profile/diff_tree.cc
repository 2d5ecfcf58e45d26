// Cuts both sides of a comparison together.
#include <algorithm>
#include <cmath>

#include "profile/builder.h"
#include "profile/copier.h"
#include "profile/diff.h"
#include "profile/truncate.h"

namespace sonde {
namespace {

using Column = std::vector<int64_t>;

// Carries each remainder on, so that the sum is exact.
void Rescale(Column& selves, int64_t from, int64_t to) {
  __extension__ __int128 carry = 0;
  for (int64_t& self : selves) {
    carry += static_cast<decltype(carry)>(self) * to;
    self = static_cast<int64_t>(carry / from);
    carry %= from;
  }
}

struct Side {
  Column self, total;
  Column other;  // Under each path's own [other].
  Column slack;  // What each path may lack: the [other] weight of its callers.
};

Side SideOf(const Comparison& comparison, size_t index, double scale) {
  const auto& paths = comparison.tree.paths;
  const ComparedSide& compared = comparison.sides[index];
  Side side{compared.path_self, {}, Column(paths.size()), Column(paths.size())};
  if (scale != 1) Rescale(side.self, compared.total, comparison.sides[kNew].total);
  side.total = comparison.PathTotals(side.self);
  for (PathId id = 1; id < paths.size(); ++id) {
    if (paths[id].is_other) side.other[paths[id].parent] += side.total[id];
  }
  side.slack[kRootPath] = static_cast<int64_t>(std::min(compared.missing * scale, 0x1p60));
  for (PathId id = 1; id < paths.size(); ++id) {
    side.slack[id] = side.slack[paths[id].parent] + side.other[paths[id].parent];
  }
  // The exact tables show that no cut hid anything of most heavy functions.
  Column shown(comparison.joint.functions.size());
  const Column totals = comparison.PathTotals(compared.path_self);
  for (PathId id = 1; id < paths.size(); ++id) {
    if (!paths[id].recursive) shown[paths[id].function] += totals[id];
  }
  for (PathId id = 1; id < paths.size() && !comparison.inverted; ++id) {
    if (paths[id].recursive) continue;
    const FunctionId function = paths[id].function;
    const double hidden = (compared.function_total[function].high - shown[function]) * scale;
    side.slack[id] = static_cast<int64_t>(std::clamp<double>(hidden, 0, side.slack[id]));
  }
  return side;
}

// Where the true scale is unknown, so is every scaled weight of the base.
void AllowForScale(const Comparison& comparison, Side& base, Side& next) {
  const double scale = comparison.NormalizingScale();
  const auto [least, most] = comparison.ScaleRange();
  const auto part = [](int64_t weight, double factor) {
    return static_cast<int64_t>(std::clamp(std::ceil(weight * factor), 0.0, 0x1p60));
  };
  for (PathId id = 1; id < base.total.size(); ++id) {
    base.slack[id] += part(base.total[id], most / scale - 1);
    next.slack[id] += part(base.total[id], 1 - least / scale);
  }
}

// Moves what `side` shows, and `opposite` may hide, up towards the [other] that may hide it.
// `moved` starts as a copy of `side`.
void Yield(const FunctionTree& tree, const Side& side, const Side& opposite, Side& moved) {
  for (size_t id = tree.paths.size(); id-- > 0;) {
    if (tree.paths[id].is_other) continue;
    const int64_t slack = opposite.slack[id];
    const int64_t excess = std::clamp<int64_t>(side.self[id] - opposite.self[id], 0, slack);
    moved.self[id] -= excess;
    moved.other[id] += excess;
    const int64_t up = std::clamp<int64_t>(side.total[id] - opposite.total[id], 0,
                                           std::min(slack, moved.other[id]));
    moved.other[id] -= up;
    if (id != kRootPath) moved.other[tree.paths[id].parent] += up;
  }
}

}  // namespace

Profile DiffTree(const Comparison& comparison, DiffMode mode, size_t max_nodes) {
  const FunctionTree& tree = comparison.tree;
  Side shown_base =
      SideOf(comparison, kBase, mode == DiffMode::kNormalized ? comparison.NormalizingScale() : 1);
  Side shown_next = SideOf(comparison, kNew, 1);
  if (mode == DiffMode::kNormalized) AllowForScale(comparison, shown_base, shown_next);
  Side base = shown_base;
  Side next = shown_next;
  Yield(tree, shown_base, shown_next, base);
  Yield(tree, shown_next, shown_base, next);

  const std::string& unit = comparison.sides[kNew].value.unit;
  ProfileBuilder builder({{"base", unit}, {"new", unit}, {"both", unit}});
  ProfileCopier copier(comparison.joint, builder);
  for (NodeId node = 0; node < comparison.joint.nodes.size(); ++node) {
    const PathId id = tree.path_of_node[node];
    if (tree.paths[id].is_other) continue;
    if (const int64_t both = base.self[id] + next.self[id]; both > 0) {
      builder.AddWeight(copier.CopyNode(node), kNoLabels,
                        std::array{base.self[id], next.self[id], both});
    }
    if (const int64_t both = base.other[id] + next.other[id]; both > 0) {
      builder.AddWeight(builder.Child(copier.CopyNode(node), builder.OtherFrame()), kNoLabels,
                        std::array{base.other[id], next.other[id], both});
    }
  }
  Profile joint = std::move(builder).Finish();
  joint.default_value = 2;
  if (max_nodes != 0) return Truncate(joint, max_nodes, 0);
  return joint;
}

Result<Profile> DiffTree(const Profile& base, const Profile& next, const Comparison& upright,
                         const View& view, DiffMode mode) {
  if (!view.invert) return DiffTree(upright, mode, view.max_nodes);
  SONDE_ASSIGN(const Comparison inverted, Compare(base, next, view));
  return DiffTree(inverted, mode, view.max_nodes);
}

}  // namespace sonde
