// Finds and copies the calling thread's stack without ever faulting, wherever that stack lies.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace sonde {

inline constexpr size_t kMostStackCopied = size_t{256} << 10;

struct StackRange {
  uint64_t address = 0;
  size_t size = 0;
  // Whether all of it belongs to the running stack, so that no other thread can unmap a part.
  bool is_exact = false;
};

// Learns where the C library notes a thread's stack. Call it before the others, outside a handler.
void PrepareToFindStacks();

// The rest are async-signal-safe, and may change errno.

// The stack in use and, if that is the `alternate` one, the stack that the thread left for it.
// Each is at most kMostStackCopied long, and may be empty.
std::array<StackRange, 2> FindStacks(const greg_t* registers, const stack_t& alternate) noexcept;

// Returns how many bytes could be copied.
size_t CopyStack(const StackRange& range, char* into) noexcept;

// How far from `sp` the calling thread can safely read its stack, up to `size` bytes, which is at
// most a page.
uint64_t EndOfNearbyStack(uint64_t sp, size_t size) noexcept;

}  // namespace sonde
