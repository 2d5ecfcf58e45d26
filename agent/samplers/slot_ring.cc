#include "agent/samplers/slot_ring.h"

namespace sonde {

uint32_t SlotRing::Allocate(uint64_t owner, uint32_t count) {
  if (next_ % slots_ + count > slots_) next_ += slots_ - next_ % slots_;
  const uint64_t position = next_;
  next_ += count;
  while (!runs_.empty() &&
         (runs_.size() >= most_runs_ || next_ - runs_.front().position > slots_ - slots_ / 8)) {
    evict_(runs_.front().owner, runs_.front().position % slots_);
    runs_.pop_front();
  }
  runs_.push_back({owner, position});
  return position % slots_;
}

}  // namespace sonde
