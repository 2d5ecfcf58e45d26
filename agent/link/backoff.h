// How long to wait before connecting again. Pure.
#pragma once

#include <cstdint>

#include "base/duration.h"

namespace sonde {

class Backoff {
 public:
  static constexpr Duration kFirst = std::chrono::milliseconds(500);
  static constexpr Duration kHeld = std::chrono::minutes(1);

  // Over which a fleet returns, when all its links end at the same moment.
  static constexpr Duration kFleetSpread = std::chrono::seconds(5);
  // A server cannot keep an agent away for longer by mistake.
  static constexpr Duration kLongestAsked = std::chrono::hours(1);

  // The longest wait is two heartbeats, so a device that pings seldom to save bytes knocks seldom.
  explicit Backoff(Duration heartbeat);

  // Between half and all of a ceiling that doubles each time, so that a fleet that lost its
  // controller does not return all at once. `lasted` is how long the last connection was up: only
  // one that held resets the ceiling, or a controller that accepts and drops would be hammered.
  // If the server `asked` for a pause, up to as much again is added, since it asked many the same.
  Duration Next(Duration lasted, uint64_t random, Duration asked = {});

 private:
  Duration longest_;
  Duration ceiling_ = kFirst;
};

}  // namespace sonde
