// Sums of numbers that an untrusted file may have chosen.
#pragma once

#include <limits>

namespace sonde {

// For numbers that are not negative.
template <typename T>
void AddSaturating(T& sum, T addend) {
  if (__builtin_add_overflow(sum, addend, &sum)) sum = std::numeric_limits<T>::max();
}

}  // namespace sonde
