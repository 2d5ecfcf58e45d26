// Questions about the labels that a recorded program has set.
#pragma once

#include "tests/recording/recorded.h"
#include "tests/support/test.h"

namespace sonde {

// Checks that every sample in `function` has just these of the program's labels. With `may_be_late`
// some may have none, if the quality record owns up to them.
inline void CheckLabelsIn(const Recorded& recorded, const std::string& function,
                          const Labels& expected, bool may_be_late = false) {
  INFO(function);
  int64_t right = 0;
  int64_t missing = 0;
  for (RecordedStack stack : recorded.stacks) {
    if (!stack.Has(function)) continue;
    std::erase_if(stack.labels, [](const auto& label) { return IsBuiltInLabel(label.first); });
    if (may_be_late && stack.labels.empty()) {
      missing += stack.weight;
    } else {
      CHECK(stack.labels == expected);
      right += stack.weight;
    }
  }
  constexpr int64_t kPeriod = 1'000'000'000 / 999;
  CHECK(right > 0);
  CHECK(missing / kPeriod <= static_cast<int64_t>(recorded.profile.quality.labels_unreadable));
}

}  // namespace sonde
