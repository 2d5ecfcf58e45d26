// How far each plan has got, in a form that outlives a restart and a reboot. Pure.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace sonde {

struct PlanClock {
  // A schedule's next turn, or the end of a trigger's cooldown. Negative if before this boot.
  BootTime turn;
  Duration delay{0};  // The jitter that was drawn for that turn.
  uint64_t fired = 0;
  uint64_t missed = 0;

  BootTime due() const { return turn + delay; }
  bool operator==(const PlanClock&) const = default;
};

using PlanClocks = std::map<std::string, PlanClock>;

std::string EncodePlanClocks(const PlanClocks& clocks, const std::string& boot_id, BootTime now);

// After a reboot, only the time that is known to have passed counts: that until the clocks were
// encoded, and that since this boot began. So a plan may be late, and is never early. What cannot
// be read is left out.
PlanClocks DecodePlanClocks(std::string_view text, const std::string& boot_id, BootTime now);

}  // namespace sonde
