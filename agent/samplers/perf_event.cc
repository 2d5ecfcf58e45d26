#include "agent/samplers/perf_event.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "agent/samplers/privileges.h"
#include "base/file.h"
#include "base/text.h"

namespace sonde {

Result<std::vector<int>> ParseCpuList(std::string_view text) {
  std::vector<int> cpus;
  for (const std::string_view part : Split(Trim(text), ',')) {
    const auto ends = Split(part, '-');
    const auto first = ParseInteger<uint16_t>(ends.front());
    const auto last = ParseInteger<uint16_t>(ends.back());
    if (!first || !last || *first > *last || ends.size() > 2 ||
        (!cpus.empty() && *first <= cpus.back())) {
      return Fail("{} is not a list of CPUs", Quote(text));
    }
    for (int cpu = *first; cpu <= *last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

Result<std::vector<int>> OnlineCpus() {
  SONDE_ASSIGN(const std::string text, ReadFile("/sys/devices/system/cpu/online"));
  return ParseCpuList(text);
}

Result<perf_event_attr> CpuTimer(int hz) {
  // Above this the kernel would drop ticks, and the totals would be too low.
  const int most = KernelSetting("perf_event_max_sample_rate").value_or(hz);
  if (hz > most) {
    return Fail(ErrorKind::kLimit,
                "{} Hz is above the kernel's limit of {}; lower the rate, or raise "
                "kernel.perf_event_max_sample_rate",
                hz, most);
  }
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = 1'000'000'000 / hz;
  attributes.exclude_idle = 1;
  attributes.disabled = 1;
  return attributes;
}

Result<UniqueFd> OpenPerfEvent(perf_event_attr attributes, pid_t pid, int cpu,
                               unsigned long flags) {
  attributes.size = sizeof attributes;
  UniqueFd fd(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC)));
  if (fd) return fd;
  Error error = FailWithErrno("perf_event_open");
  if (error.kind != ErrorKind::kDenied) return error;
  const int paranoia = KernelSetting("perf_event_paranoid").value_or(2);
  error.message += paranoia > 2 ? fmt::format(
                                      "; with kernel.perf_event_paranoid at {} it needs "
                                      "root or CAP_SYS_ADMIN, or else lower that to 2",
                                      paranoia)
                                : "; run as root, and in a container allow that system call";
  return error;
}

Result<std::unique_ptr<PerfRing>> PerfRing::Map(UniqueFd event, size_t size) {
  size += sysconf(_SC_PAGESIZE);
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0);
  if (start == MAP_FAILED) {
    Error error = FailWithErrno("cannot map a perf ring of {} KiB", size >> 10);
    if (error.kind == ErrorKind::kDenied) error.message += "; raise ulimit -l or add CAP_IPC_LOCK";
    return error;
  }
  return std::unique_ptr<PerfRing>(new PerfRing(std::move(event), start, size));
}

PerfRing::~PerfRing() { munmap(page_, size_); }

void PerfRing::Read(const std::function<void(const perf_event_header&, Bytes)>& visit) {
  const Bytes data(reinterpret_cast<const uint8_t*>(page_) + page_->data_offset, page_->data_size);
  // Acquire, so that the records before the head are whole when we read them.
  const uint64_t head = __atomic_load_n(&page_->data_head, __ATOMIC_ACQUIRE);
  uint64_t tail = page_->data_tail;
  if (tail == head) return;
  while (tail < head) {
    const Bytes rest = data.subspan(tail % data.size());
    const auto header = ByteReader(rest).Read<perf_event_header>();  // Aligned, so never split.
    if (header.size < sizeof header || header.size > head - tail) break;
    Bytes record = rest.first(std::min<size_t>(header.size, rest.size()));
    if (record.size() < header.size) {
      wrapped_.assign(record.begin(), record.end());
      wrapped_.insert(wrapped_.end(), data.data(), data.data() + header.size - record.size());
      record = wrapped_;
    }
    visit(header, record.subspan(sizeof header));
    tail += header.size;
  }
  // Release, so that the kernel overwrites nothing that we have yet to read.
  __atomic_store_n(&page_->data_tail, head, __ATOMIC_RELEASE);
}

}  // namespace sonde
