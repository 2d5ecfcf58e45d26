// Hands out runs of slots in an array that BPF reads without a lock, and takes the oldest back when
// space runs out. No system calls. For one thread at a time.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>

namespace sonde {

class SlotRing {
 public:
  // `evict` must make a run unreachable for BPF. An eighth of the array is then handed out before
  // its slots are, which takes far longer than a program that is still reading them runs.
  using Evict = std::function<void(uint64_t owner, uint32_t first)>;

  SlotRing(uint32_t slots, size_t most_runs, Evict evict)
      : slots_(slots), most_runs_(most_runs), evict_(std::move(evict)) {}

  // The first of `count` adjacent slots. `count` is from 1 to a quarter of the array.
  uint32_t Allocate(uint64_t owner, uint32_t count);

 private:
  struct Run {
    uint64_t owner;
    uint64_t position;
  };

  uint32_t slots_;
  size_t most_runs_;
  Evict evict_;
  std::deque<Run> runs_;  // Oldest first.
  uint64_t next_ = 0;     // Positions count on past the end of the array.
};

}  // namespace sonde
