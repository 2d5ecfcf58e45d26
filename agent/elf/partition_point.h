// Binary search of a table in a file.
#pragma once

#include <cstddef>

namespace sonde {

// The first index below `count` that is not `before`, or `count`. Unlike the standard algorithms,
// it is still defined when the table is damaged and so out of order.
template <typename Predicate>
size_t PartitionPoint(size_t count, Predicate before) {
  size_t low = 0;
  for (size_t high = count; low < high;) {
    const size_t middle = low + (high - low) / 2;
    if (before(middle)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace sonde
