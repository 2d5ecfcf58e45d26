// What a planner has done for it. None of these may call the planner.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "agent/process/usage_reader.h"
#include "agent/recorder/options.h"
#include "base/clock.h"

namespace sonde {

class PlannerEffects {
 public:
  virtual ~PlannerEffects() = default;

  // Of the processes that `target` covers. The agent's own work is not in it.
  virtual std::vector<ProcessUsage> ReadUsage(const Target& target) = 0;
  // Ends a pass of ReadUsage calls. Gives how far apart such passes must be to stay cheap.
  virtual Duration EndReadings() { return {}; }

  // On success, calls of OnLookBackWindow and one of OnLookBackEnd follow, with this `id`.
  virtual Status StartLookBack(uint64_t id, RecordingOptions options) = 0;
  // Ends its current window, at or just after the time that it gives.
  virtual BootTime CutLookBack(uint64_t id) = 0;
  virtual void StopLookBack(uint64_t id) = 0;
};

}  // namespace sonde
