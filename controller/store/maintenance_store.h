// The part of the Store that looks after the rest: its size, and how far back it goes.
#pragma once

#include <optional>

#include "base/clock.h"
#include "base/result.h"
#include "controller/store/store.h"

namespace sonde {

class MaintenanceStore {
 public:
  virtual ~MaintenanceStore() = default;

  // Retention has deleted sessions created at this time, perhaps earlier ones, and no later one.
  // Empty if it has deleted none.
  virtual Result<std::optional<WallTime>> Horizon() = 0;
};

}  // namespace sonde
