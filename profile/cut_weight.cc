#include "profile/cut_weight.h"

#include "profile/copier.h"
#include "profile/saturating.h"

namespace sonde {

void CutWeight::Add(size_t stack) {
  std::vector<int64_t>& sums = by_label_set_[profile_.stacks[stack].labels];
  sums.resize(profile_.value_types.size());
  for (size_t value = 0; value < sums.size(); ++value) {
    sums[value] += profile_.ValuesOf(stack)[value];
  }
}

int64_t CutWeight::In(const Dropped& part, size_t value) const {
  int64_t sum = 0;
  for (const LabelSetId set : part.label_sets) {
    if (!by_label_set_[set].empty()) AddSaturating(sum, by_label_set_[set][value]);
  }
  return sum;
}

void AccountForEveryOther(Profile& profile) {
  std::vector<bool> known(profile.label_sets.size());
  for (const Dropped& part : profile.dropped) {
    for (const LabelSetId set : part.label_sets) known[set] = true;
  }
  Dropped rest;
  CutWeight weight(profile);
  for (size_t stack = 0; stack < profile.stacks.size(); ++stack) {
    const auto [leaf, labels] = profile.stacks[stack];
    if (known[labels] || !profile.IsOther(leaf)) continue;
    rest.label_sets.push_back(labels);
    weight.Add(stack);
  }
  if (rest.label_sets.empty()) return;
  SortUnique(rest.label_sets);
  for (size_t value = 0; value < profile.value_types.size(); ++value) {
    rest.remainder.push_back(weight.In(rest, value));
  }
  rest.heaviest = rest.remainder;
  profile.dropped.push_back(std::move(rest));
}

void ForgetFunctions(Dropped& part) {
  part.functions.clear();
  part.self.clear();
  part.total.clear();
}

}  // namespace sonde
