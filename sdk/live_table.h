// The sampled allocations that have not been freed. A free erases its entry here before the
// allocator can give the address out again, so no free is queued, lost or seen late.
// Any thread may call it; it neither locks nor allocates. All zeros is an empty table.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace sonde {

// Relaxed ordering is enough: entries publish no other data, and the program's own synchronization
// orders an allocation before its free, as the allocator's does a free before the next use.
class LiveTable {
 public:
  // Tells one allocation from others that had its address or its slot. Zero is none.
  using Id = uint32_t;

  static size_t SlotOf(Id id) { return id % kSlots; }

  // `serial` counts the insertions. Zero if there is no room.
  Id Insert(const void* block, uint32_t serial) {
    const uint64_t entry = Address(block) | uint64_t{serial % kSerials + 1} << kAddressBits;
    const size_t first = FirstSlot(block);
    for (size_t slot = first; slot < first + kWays; ++slot) {
      uint64_t empty = 0;
      if (slots_[slot].compare_exchange_strong(empty, entry, std::memory_order_relaxed)) {
        return IdOf(entry, slot);
      }
    }
    return 0;
  }

  // Calls `visit` with each id of `block`, which is not null. There are two while a realloc that
  // gave the address up has yet to return.
  template <typename Visit>
  void Find(const void* block, Visit visit) const {
    const size_t first = FirstSlot(block);
#pragma GCC unroll 8
    for (size_t way = 0; way < kWays; ++way) {
      const uint64_t entry = slots_[first + way].load(std::memory_order_relaxed);
      if ((entry & kAddressMask) == Address(block)) [[unlikely]]
        visit(IdOf(entry, first + way));
    }
  }

  bool Holds(Id id) const {
    return IdOf(slots_[SlotOf(id)].load(std::memory_order_relaxed), SlotOf(id)) == id;
  }

  void Erase(Id id) {
    std::atomic<uint64_t>& slot = slots_[SlotOf(id)];
    uint64_t entry = slot.load(std::memory_order_relaxed);
    if (IdOf(entry, SlotOf(id)) == id)
      slot.compare_exchange_strong(entry, 0, std::memory_order_relaxed);
  }

  void Clear() {
    for (std::atomic<uint64_t>& slot : slots_) slot.store(0, std::memory_order_relaxed);
  }

 private:
  static constexpr int kAddressBits = 48;
  static constexpr uint64_t kAddressMask = (uint64_t{1} << kAddressBits) - 1;
  static constexpr int kBucketBits = 15;
  static constexpr size_t kWays = 8;  // One cache line.
  static constexpr size_t kSlots = kWays << kBucketBits;
  static constexpr uint32_t kSerials = UINT32_MAX / kSlots;

  // An entry is an address, below a serial number.
  static Id IdOf(uint64_t entry, size_t slot) { return (entry >> kAddressBits) * kSlots + slot; }

  static uint64_t Address(const void* block) {
    return reinterpret_cast<uintptr_t>(block) & kAddressMask;
  }

  // Two rounds, as one would crowd blocks of some sizes into a few buckets.
  static size_t FirstSlot(const void* block) {
    constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
    const uint64_t mixed = Address(block) * kOdd;
    return ((mixed ^ mixed >> 32) * kOdd >> (64 - kBucketBits)) * kWays;
  }

  alignas(64) std::array<std::atomic<uint64_t>, kSlots> slots_;
};

}  // namespace sonde
