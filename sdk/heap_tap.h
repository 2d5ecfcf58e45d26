// One recording's connection to the hooks of libsonde_heap.so: allocating threads write captures to
// its ring. One thread at a time may call it. In a forked child every tap is off.
#pragma once

#include <memory>

#include "sdk/capture_ring.h"
#include "sdk/heap_thinning.h"

namespace sonde {

// Whether libsonde_heap.so is loaded. The error names the remedy.
Status CheckHeapHooks();

class HeapTap {
 public:
  // A capture's weight is the bytes that it stands for, and its tag is this.
  struct Tag {
    float allocations = 0;  // How many it stands for.
    LiveTable::Id id = 0;   // Where frees are tracked.
  };

  static Result<std::unique_ptr<HeapTap>> Open(bool tracks_frees);

  HeapTap(const HeapTap&) = delete;
  HeapTap& operator=(const HeapTap&) = delete;
  ~HeapTap();

  // From here on it sees neither allocations nor frees.
  void Stop();

  CaptureRing& ring();
  HeapThinning& thinning();
  LiveTable* live();  // Null unless it tracks frees.

  // How many samples have found no room since the last call.
  uint64_t TakeLost();

  struct Shared;  // With the allocating threads.

 private:
  HeapTap(size_t index, std::unique_ptr<Shared> shared);

  const size_t index_;
  std::unique_ptr<Shared> shared_;
};

}  // namespace sonde
