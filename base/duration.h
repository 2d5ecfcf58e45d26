// Durations as people write them.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "base/result.h"

namespace sonde {

using Duration = std::chrono::nanoseconds;

// Reads "10s", "1.5m", "1h30m" or "3d". The units are ns, us, ms, s, m, h and d.
Result<Duration> ParseDuration(std::string_view text);

// In the largest unit that is exact, so that ParseDuration gives `duration` back.
std::string FormatDuration(Duration duration);

}  // namespace sonde
