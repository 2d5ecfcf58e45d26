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

class Retention {
 public:
  Retention(MaintenanceStore& store, const RetentionLimits& limits)
      : store_(store), limits_(limits) {}

  // Does one small piece of work. False if there was none to do.
  Result<bool> Step(WallTime now);

 private:
  MaintenanceStore& store_;
  const RetentionLimits limits_;
  bool warned_ = false;
};

}  // namespace sonde
