// The two clocks, as types that do not mix. Deadlines use boot time, which never steps and counts
// suspension. Wall time is for people.
#pragma once

#include <chrono>
#include <string>

#include "base/duration.h"

namespace sonde {

struct BootClock {
  using duration = Duration;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<BootClock>;
  static constexpr bool is_steady = true;
  static time_point now();
};

using BootTime = BootClock::time_point;
using WallTime = std::chrono::time_point<std::chrono::system_clock, Duration>;

inline BootTime BootNow() { return BootClock::now(); }
inline WallTime WallNow() { return std::chrono::system_clock::now(); }

// The kernel's random name for this boot. Empty when /proc does not tell.
std::string BootId();

// RFC 3339 in UTC, to the millisecond.
std::string FormatTime(WallTime time);

}  // namespace sonde
