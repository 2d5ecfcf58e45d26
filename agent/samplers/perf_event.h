// The kernel's perf events, and the rings that they write records to.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <functional>
#include <memory>
#include <vector>

#include "base/byte_reader.h"
#include "base/result.h"
#include "base/unique_fd.h"

namespace sonde {

// Reads a list such as "0,2-3".
Result<std::vector<int>> ParseCpuList(std::string_view text);
Result<std::vector<int>> OnlineCpus();

// A timer on the software CPU clock, which every machine has. It counts while the CPU is not idle.
Result<perf_event_attr> CpuTimer(int hz);

// An event that counts nothing, on the monotonic clock. It needs the least privilege of any.
perf_event_attr QuietEvent();

// `pid` -1 is every process on `cpu`. A refusal names the remedy. ErrorKind::kNotFound means that
// the thread has ended.
Result<UniqueFd> OpenPerfEvent(perf_event_attr attributes, pid_t pid, int cpu,
                               unsigned long flags = 0);

// For one thread at a time.
class PerfRing {
 public:
  // `size` is a power of two, and a page at least.
  static Result<std::unique_ptr<PerfRing>> Map(UniqueFd event, size_t size);

  PerfRing(const PerfRing&) = delete;
  PerfRing& operator=(const PerfRing&) = delete;
  ~PerfRing();

  int fd() const { return event_.get(); }

  // Opens an event that writes to this ring, whose CPU and clock it has to share.
  Result<UniqueFd> OpenWriter(const perf_event_attr& attributes, pid_t pid, int cpu,
                              unsigned long flags = 0) const;

  // Visits the records written so far. `body` follows the header, and lasts only for the visit.
  void Read(const std::function<void(const perf_event_header& header, Bytes body)>& visit);

 private:
  PerfRing(UniqueFd event, void* start, size_t size)
      : event_(std::move(event)), page_(static_cast<perf_event_mmap_page*>(start)), size_(size) {}

  UniqueFd event_;
  perf_event_mmap_page* page_;
  size_t size_;                   // Of the whole mapping.
  std::vector<uint8_t> wrapped_;  // A record that runs over the end.
};

// A ring on each of `cpus` for events on the monotonic clock. It turns readable when a quarter
// full, and outlasts the threads that write to it.
Result<std::vector<std::unique_ptr<PerfRing>>> MapSharedRings(const std::vector<int>& cpus,
                                                              size_t size);

std::vector<int> DescriptorsOf(const std::vector<std::unique_ptr<PerfRing>>& rings);

}  // namespace sonde
