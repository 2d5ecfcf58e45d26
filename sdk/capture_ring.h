// A lock-free ring into which threads copy their own registers, stack and labels. Any thread may
// write, also in a signal handler or inside malloc. One thread at a time reads.
#pragma once

#include <ucontext.h>

#include <atomic>
#include <functional>
#include <memory>

#include "agent/process/address_space.h"
#include "agent/unwind/walk.h"
#include "base/unique_fd.h"

namespace sonde {

// The clock of captures. Async-signal-safe.
EventTime CaptureClock() noexcept;

// The copied parts of a thread's memory: its stack, and the one that a signal made it leave.
struct CapturedStacks final : sonde_memory {
  struct Part {
    uint64_t address = 0;
    std::string_view bytes;
  };

  bool Read(__u64 address, void* into, size_t size) const override;

  std::array<Part, 2> parts;
};

// Its views point into the ring, and last only while it is being read.
struct Capture {
  EventTime time = 0;
  int64_t weight = 0;
  uint64_t tag = 0;  // The writer's own.
  Registers registers;
  CapturedStacks stacks;
  std::string_view thread;  // The thread's name.
  std::string_view labels;  // For ThreadLabelDecoder.
};

class CaptureRing {
 public:
  // `size` is rounded up to a power of two, and to at least 1 MiB.
  static Result<std::unique_ptr<CaptureRing>> Create(size_t size);

  // No thread may be writing.
  ~CaptureRing();

  // Both are async-signal-safe, keep errno and use little stack. False if the ring is full.
  // This one captures the code that a signal interrupted.
  bool Write(const ucontext_t& context, int64_t weight, uint64_t tag) noexcept;
  // This one captures its caller. The innermost frame of the stack is WriteHere itself.
  bool WriteHere(int64_t weight, uint64_t tag) noexcept;

  // Visits captures in the order in which their writes began, and stops at one that is unfinished.
  // False if it stopped early with more waiting.
  bool Read(const std::function<void(const Capture&)>& visit);

  // How many writes have found the ring full since the last call.
  uint64_t TakeLost() { return lost_.exchange(0, std::memory_order_relaxed); }

  // The share of the ring that is in use, roughly. Any thread may ask.
  double Fill() const {
    const uint64_t tail = tail_.load(std::memory_order_acquire);  // So it is not beyond the head.
    return static_cast<double>(head_.load(std::memory_order_relaxed) - tail) /
           static_cast<double>(blocks_);
  }

  // Turns readable when the ring is a quarter full, until the next Read.
  int fd() const { return wake_.get(); }

 private:
  struct Header;

  CaptureRing(char* bytes, size_t blocks, UniqueFd wake);
  bool Write(const greg_t* registers, const stack_t& alternate, int64_t weight,
             uint64_t tag) noexcept;
  static Capture Parse(const Header& header);

  char* const bytes_;
  const size_t blocks_;
  const UniqueFd wake_;
  // For each block, the length in blocks of the finished capture that starts there, or 0.
  std::vector<std::atomic<uint32_t>> lengths_;
  std::atomic<uint64_t> head_ = 0;  // Blocks ever reserved.
  std::atomic<uint64_t> tail_ = 0;  // Blocks ever read.
  std::atomic<uint64_t> lost_ = 0;
  std::atomic<bool> woken_ = false;
};

}  // namespace sonde
