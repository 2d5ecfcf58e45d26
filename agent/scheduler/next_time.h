#pragma once

#include <optional>

#include "base/clock.h"

namespace sonde {

// The sooner of two times to act, of which an empty one means never.
inline std::optional<BootTime> Sooner(std::optional<BootTime> a, std::optional<BootTime> b) {
  return !a || (b && *b < *a) ? b : a;
}

}  // namespace sonde
