#include "agent/link/backoff.h"

#include <algorithm>

namespace sonde {

Backoff::Backoff(Duration heartbeat) : longest_(std::max(kFirst, 2 * heartbeat)) {}

Duration Backoff::Next(Duration lasted, uint64_t random, Duration asked) {
  const auto below = [random](Duration limit) { return Duration(random % limit.count()); };
  const bool held = lasted >= kHeld;
  if (held) ceiling_ = kFirst;
  const Duration half = ceiling_ / 2;
  ceiling_ = std::min(2 * ceiling_, longest_);
  const Duration wait = half + below(held ? kFleetSpread : half);
  asked = std::min(asked, kLongestAsked);
  return asked > Duration(0) ? std::max(wait, asked + below(asked)) : wait;
}

}  // namespace sonde
