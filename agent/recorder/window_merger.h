// Makes one profile of a recording's windows: sums add up, and of a snapshot the last one counts.
// For one thread at a time.
#pragma once

#include <optional>
#include <utility>

#include "profile/merge.h"

namespace sonde {

class WindowMerger {
 public:
  // In the order of the windows. An error may be about the previous one.
  Status Add(Profile window) {
    std::optional<Profile> previous = std::exchange(last_, std::nullopt);
    if (previous) SONDE_TRY(merger_.Add(*previous, {.superseded = true}));
    if (!window.value_types[window.default_value].snapshot) return merger_.Add(window);
    last_ = std::move(window);
    return {};
  }

  Profile Finish() && {
    // This cannot fail: the windows have the same columns, and the others left nothing in them.
    if (last_) static_cast<void>(merger_.Add(*last_));
    return std::move(merger_).Finish();
  }

 private:
  ProfileMerger merger_;
  std::optional<Profile> last_;  // A snapshot, until it is known whether another follows.
};

}  // namespace sonde
