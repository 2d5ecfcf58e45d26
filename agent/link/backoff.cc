#include "agent/link/backoff.h"

#include <algorithm>

namespace sonde {

Duration Backoff::Next(Duration lasted, uint64_t random) {
  if (lasted >= kLongest) ceiling_ = kFirst;
  const Duration half = ceiling_ / 2;
  ceiling_ = std::min(2 * ceiling_, kLongest);
  return half + Duration(random % half.count());
}

}  // namespace sonde
