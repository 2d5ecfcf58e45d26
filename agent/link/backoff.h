// How long to wait before connecting again. Pure.
#pragma once

#include <cstdint>

#include "base/duration.h"

namespace sonde {

class Backoff {
 public:
  static constexpr Duration kFirst = std::chrono::milliseconds(500);
  static constexpr Duration kLongest = std::chrono::minutes(1);

  // Between half and all of a ceiling that doubles each time, so that a fleet that lost its
  // controller does not return all at once. `lasted` is how long the last connection was up: only
  // one that held resets the ceiling, or a controller that accepts and drops would be hammered.
  Duration Next(Duration lasted, uint64_t random);

 private:
  Duration ceiling_ = kFirst;
};

}  // namespace sonde
