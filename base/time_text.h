// Times as people write them.
#pragma once

#include <string_view>

#include "base/clock.h"
#include "base/result.h"

namespace sonde {

// Reads RFC 3339 ("2031-05-01T12:00:00Z", "2031-05-01 14:00:00.5+02:00"), "now", or a duration from
// `now` ("-1h", "+5m"). A time without a zone is refused rather than guessed, and so is one outside
// the years 1900 to 2161, which leaves room to add any duration.
Result<WallTime> ParseTime(std::string_view text, WallTime now);

}  // namespace sonde
