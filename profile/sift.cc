#include "profile/sift.h"

#include <algorithm>

#include "profile/copier.h"
#include "profile/cut_weight.h"
#include "profile/saturating.h"
#include "profile/value_text.h"

namespace sonde {
namespace {

// Which regexes match a function, or any of several.
using Marks = uint8_t;
constexpr Marks kFocus = 1;
constexpr Marks kIgnore = 2;
constexpr Marks kHide = 4;

bool Has(Marks marks, Marks one) { return (marks & one) != 0; }

bool ListsEveryFunction(const Dropped& part) { return std::ranges::max(part.remainder) == 0; }

class Sifter {
 public:
  Sifter(Profile& profile, const View& view)
      : profile_(profile),
        of_node_(profile.nodes.size()),
        beneath_other_(profile.label_sets.size()),
        disturbed_(profile.label_sets.size()),
        hides_(!view.hide.empty()) {
    for (const Function& function : profile.functions) {
      of_function_.push_back((view.focus.Matches(function) ? kFocus : 0) |
                             (view.ignore.Matches(function) ? kIgnore : 0) |
                             (view.hide.Matches(function) ? kHide : 0));
    }
    if (view.focus.empty()) of_node_[kRootNode] = kFocus;
    for (NodeId node = 1; node < of_node_.size(); ++node) {
      of_node_[node] = of_node_[profile.nodes[node].parent] | OwnMarks(node);
    }
    const Marks unknown = kFocus | (view.ignore.empty() ? 0 : kIgnore);
    for (const Dropped& part : profile.dropped) {
      Marks marks = ListsEveryFunction(part) ? 0 : unknown;
      for (const FunctionId function : part.functions) marks |= of_function_[function];
      for (const LabelSetId set : part.label_sets) beneath_other_[set] |= marks;
    }
  }

  Sifted Run() && {
    const std::vector<NodeId> stand_ins = Hide();
    ProfileBuilder kept_builder(profile_.value_types);
    ProfileBuilder undecided_builder(profile_.value_types);
    ProfileCopier kept(profile_, kept_builder);
    ProfileCopier undecided(profile_, undecided_builder);
    for (size_t stack = 0; stack < profile_.stacks.size(); ++stack) {
      const Verdict verdict = Judge(stack);
      NodeId& leaf = profile_.stacks[stack].leaf;
      leaf = stand_ins[leaf];
      if (verdict != Verdict::kOut) (verdict == Verdict::kIn ? kept : undecided).CopyStack(stack);
    }
    std::vector<Dropped> dropped;
    int64_t missing = 0;
    for (const Dropped& part : profile_.dropped) {
      AddSaturating(missing, Missing(part, profile_.default_value));
      Dropped bound = Bound(part);
      if (!bound.functions.empty() || !ListsEveryFunction(bound)) {
        dropped.push_back(std::move(bound));
      }
    }
    Sifted sifted{std::move(kept).Finish(std::move(dropped)), std::move(undecided).Finish({})};
    // Exports have no room for the bounds in `dropped`.
    if (missing > 0) {
      sifted.kept.quality.notes.insert(fmt::format(
          "up to {} may be missing: it is under [other], where focus and ignore cannot see",
          FormatWeight(std::min(missing, sifted.undecided.Total()),
                       profile_.value_types[profile_.default_value].unit)));
    }
    return sifted;
  }

 private:
  enum class Verdict { kIn, kOut, kUndecided };

  Marks OwnMarks(NodeId node) const {
    return of_function_[profile_.frames[profile_.nodes[node].frame].function];
  }

  // Links nodes past their hidden callers. Gives each node's nearest that stays.
  std::vector<NodeId> Hide() {
    std::vector<NodeId> stand_ins(profile_.nodes.size());
    std::vector<bool> host_hidden(profile_.nodes.size());
    for (NodeId id = 1; id < stand_ins.size(); ++id) {
      Node& node = profile_.nodes[id];
      Frame frame = profile_.frames[node.frame];
      const bool orphan = frame.inlined && host_hidden[node.parent];
      const bool hidden = Has(OwnMarks(id), kHide);
      host_hidden[id] = hidden && (orphan || !frame.inlined);
      node.parent = stand_ins[node.parent];
      stand_ins[id] = hidden ? node.parent : id;
      if (!orphan || hidden) continue;
      // It was not inlined into its new parent.
      frame.inlined = false;
      node.frame = profile_.frames.size();
      profile_.frames.push_back(frame);
    }
    return stand_ins;
  }

  // Also tallies the [other]s.
  Verdict Judge(size_t stack) {
    const auto [leaf, labels] = profile_.stacks[stack];
    const Marks sure = of_node_[leaf];
    const bool passes = Has(sure, kFocus) && !Has(sure, kIgnore);
    if (!profile_.IsOther(leaf)) return passes ? Verdict::kIn : Verdict::kOut;
    const Marks possible = sure | beneath_other_[labels];
    if (passes && !Has(possible, kIgnore)) {
      kept_.Add(stack);
      return Verdict::kIn;
    }
    disturbed_[labels] = true;
    if (Has(sure, kIgnore) || !Has(possible, kFocus)) return Verdict::kOut;
    (passes ? perhaps_ignored_ : perhaps_focused_).Add(stack);
    return Verdict::kUndecided;
  }

  // One column of `cells`, over the functions that have `mark`, but no more than `most`.
  int64_t SumOfRows(const Dropped& part, const std::vector<int64_t>& cells, size_t value,
                    Marks mark, int64_t most) const {
    if (!ListsEveryFunction(part)) return most;
    int64_t sum = 0;
    for (size_t row = 0; row < part.functions.size(); ++row) {
      if (!Has(of_function_[part.functions[row]], mark)) continue;
      AddSaturating(sum, cells[row * part.remainder.size() + value]);
    }
    return std::min(sum, most);
  }

  // The most that is left out although it passes.
  int64_t Missing(const Dropped& part, size_t value) const {
    return perhaps_ignored_.In(part, value) +
           SumOfRows(part, part.total, value, kFocus, perhaps_focused_.In(part, value));
  }

  Dropped Bound(const Dropped& part) const {
    const size_t width = part.remainder.size();
    // The rows do not say which [other] they are from, so they hold only if all are kept.
    const bool rows_hold =
        std::ranges::none_of(part.label_sets, [&](LabelSetId set) { return disturbed_[set]; });
    Dropped bound = part;
    ForgetFunctions(bound);
    for (size_t row = 0; rows_hold && row < part.functions.size(); ++row) {
      if (Has(of_function_[part.functions[row]], kHide)) continue;
      bound.functions.push_back(part.functions[row]);
      for (size_t cell = row * width; cell < (row + 1) * width; ++cell) {
        bound.self.push_back(part.self[cell]);
        bound.total.push_back(part.total[cell]);
      }
    }
    for (size_t value = 0; value < width; ++value) {
      const int64_t kept = kept_.In(part, value);
      // The own weight of hidden functions goes to callers that are unknown.
      int64_t unplaced = hides_ ? SumOfRows(part, part.self, value, kHide, kept) : 0;
      if (!rows_hold) AddSaturating(unplaced, part.LargestRow(value));
      const int64_t missing = Missing(part, value);
      AddSaturating(bound.remainder[value], std::min(unplaced, kept) + missing);
      // Hiding can join any number of dropped nodes into one.
      AddSaturating(bound.heaviest[value], (hides_ ? kept : 0) + missing);
    }
    return bound;
  }

  Profile& profile_;
  std::vector<Marks> of_function_;
  std::vector<Marks> of_node_;        // With those of its callers.
  std::vector<Marks> beneath_other_;  // By label set: what an [other] may hide.
  std::vector<bool> disturbed_;       // By label set: some [other] is not kept.
  const bool hides_;
  CutWeight kept_{profile_};
  CutWeight perhaps_focused_{profile_};
  CutWeight perhaps_ignored_{profile_};
};

}  // namespace

Sifted Sift(Profile profile, const View& view) {
  AccountForEveryOther(profile);
  return Sifter(profile, view).Run();
}

}  // namespace sonde
