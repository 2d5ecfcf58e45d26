// Deletes old sessions, by age and by the size of the store. For one thread.
#pragma once

#include <cstdint>
#include <optional>

#include "base/clock.h"
#include "base/result.h"

namespace sonde {

class MaintenanceStore;

// Without either, all is kept.
struct RetentionLimits {
  std::optional<Duration> age;  // Since a session ended.
  std::optional<int64_t> bytes;
};

// A longer gap between two readings of the clock adds nothing to any session's age. It may be a
// wrong clock as well as a stopped controller, and what is deleted does not come back.
inline constexpr Duration kLongestClockGap = std::chrono::hours(1);

class Retention {
 public:
  Retention(MaintenanceStore& store, const RetentionLimits& limits)
      : store_(store), limits_(limits) {}

  // Does one small piece of work. False if there was none to do.
  Result<bool> Step(WallTime now);

 private:
  // Gives the time by which sessions age.
  Result<WallTime> NoteClock(WallTime now);

  MaintenanceStore& store_;
  const RetentionLimits limits_;
  bool warned_ = false;
};

}  // namespace sonde
