// What libsonde_heap.so, which sees allocations, shares with libsonde.so, which records them.
// Any thread may use it. A change to this layout or to LiveTable's needs a new symbol name.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "sdk/live_table.h"

namespace sonde {

// The mean number of bytes between two samples. At this, 100 MB is known to 2.2% (one sigma).
inline constexpr double kHeapSampleInterval = 48 << 10;

inline constexpr size_t kMaxMemoryRecordings = 8;

struct HeapHooks {
  static constexpr uint32_t kUnresolved = 1U << 31;  // The next allocator has yet to be found.
  static constexpr uint32_t kAllRecordings = (1U << kMaxMemoryRecordings) - 1;
  static constexpr uint32_t Samples(size_t recording) { return 1U << recording; }
  static constexpr uint32_t TracksFrees(size_t recording) {
    return Samples(recording) << kMaxMemoryRecordings;
  }

  // While it is zero the hooks only forward. Setting a bit publishes the members below.
  std::atomic<uint32_t> state;

  // Called before the program gets `block`, with probability 1 - exp(-size / kHeapSampleInterval).
  // `caller` is the hook's return address, and `random` is uniform and fresh.
  std::atomic<void (*)(void* block, size_t size, const void* caller, uint64_t random)> sample;

  // For the recordings that track frees. A hook may be late, so tables are never unmapped.
  std::array<std::atomic<LiveTable*>, kMaxMemoryRecordings> live;

  // How many of the calling thread's allocations the hooks have seen while they were on.
  uint64_t (*seen)();
};

// The name of an exported HeapHooks* ().
inline constexpr const char* kHeapHooksSymbol = "sonde_heap_hooks_v1";

}  // namespace sonde
