#include "agent/unwind/stack_copy.h"

namespace sonde {

void StackCopy::Add(uint64_t address, Bytes bytes) {
  if (segments_.empty() || segments_.back().address + segments_.back().size != address) {
    segments_.push_back({address, bytes_.size(), 0});
  }
  segments_.back().size += bytes.size();
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
}

bool StackCopy::Read(__u64 address, void* into, size_t size) const {
  for (const Segment& segment : segments_) {
    const uint64_t offset = address - segment.address;
    if (offset < segment.size && size <= segment.size - offset) {
      std::memcpy(into, bytes_.data() + segment.offset + offset, size);
      return true;
    }
  }
  return false;
}

}  // namespace sonde
