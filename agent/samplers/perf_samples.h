// The records in which the kernel gives a sample's registers and stack. Pure functions.
#pragma once

#include <optional>

#include "agent/process/address_space.h"
#include "agent/samplers/perf_event.h"
#include "agent/unwind/walk.h"

namespace sonde {

// The most that a sample takes in a ring. Nearly all of that is stack.
inline constexpr size_t kPerfSampleSize = size_t{64} << 10;

// The top of a thread's stack, where it lies in the record.
class StackTop final : public sonde_memory {
 public:
  StackTop() = default;
  StackTop(uint64_t address, Bytes bytes) : address_(address), bytes_(bytes) {}

  bool empty() const { return bytes_.empty(); }
  bool Read(__u64 address, void* into, size_t size) const override;

 private:
  uint64_t address_ = 0;
  Bytes bytes_;
};

struct PerfSample {
  pid_t pid = 0;  // 0 outside our PID namespace.
  pid_t tid = 0;
  EventTime time = 0;
  uint32_t cpu = 0;
  uint64_t timer = 0;                   // An inherited timer has its original's id.
  std::vector<uint64_t> kernel_frames;  // From the leaf.
  std::optional<Registers> registers;   // None for the kernel's own threads.
  bool is_32_bit = false;
  StackTop stack;
};

// Makes a timer write the records that ParsePerfSample reads.
void RequestPerfSamples(perf_event_attr& attributes, bool user_stack, bool kernel_stack);

// `attributes` are the timer's. The result points into `body`.
std::optional<PerfSample> ParsePerfSample(const perf_event_attr& attributes, Bytes body);

}  // namespace sonde
