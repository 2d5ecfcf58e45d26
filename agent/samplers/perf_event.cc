#include "agent/samplers/perf_event.h"

#include <linux/capability.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <ctime>

#include "agent/samplers/privileges.h"
#include "base/file.h"
#include "base/text.h"

namespace sonde {
namespace {

int TryToOpen(perf_event_attr attributes, pid_t pid, int cpu, unsigned long flags) {
  attributes.size = sizeof attributes;
  return static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC));
}

std::string RemedyForRefusal(int code, pid_t pid) {
  const int paranoia = KernelSetting("perf_event_paranoid").value_or(2);
  if (!UniqueFd(TryToOpen(QuietEvent(), 0, -1, 0))) {
    // The kernel's own checks answer EACCES.
    if (code != EACCES && HasSeccompFilter()) {
      return "a seccomp filter denies it; allow that system call, which in Docker comes with "
             "--cap-add PERFMON";
    }
    if (code == ENOSYS) return "use a kernel built with CONFIG_PERF_EVENTS";
    if (paranoia > 2 && !HasCapability(CAP_SYS_ADMIN)) {
      return fmt::format(
          "kernel.perf_event_paranoid is {}; run as root or with CAP_SYS_ADMIN, or lower it to 2",
          paranoia);
    }
    return "allow perf events in the policy of the container or security module, and run as root "
           "outside a user namespace";
  }
  if (pid < 0) {
    return "watching every process needs root, CAP_PERFMON or kernel.perf_event_paranoid at 0";
  }
  return "the process is another user's, or has raised its privileges; run as root";
}

}  // namespace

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

perf_event_attr QuietEvent() {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.exclude_kernel = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  return attributes;
}

Result<UniqueFd> OpenPerfEvent(perf_event_attr attributes, pid_t pid, int cpu,
                               unsigned long flags) {
  UniqueFd fd(TryToOpen(attributes, pid, cpu, flags));
  if (fd) return fd;
  const int code = errno;
  if (code == ESRCH) return Fail(ErrorKind::kNotFound, "thread {} has ended", pid);
  Error error = SystemError(code, "perf_event_open");
  if (error.kind == ErrorKind::kNotFound) error.kind = ErrorKind::kFailure;
  if (code == EMFILE) error.message += "; each thread takes two for each CPU, so raise ulimit -Hn";
  if (code == EPERM || code == EACCES || code == ENOSYS) {
    error.message += "; " + RemedyForRefusal(code, pid);
  }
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

Result<UniqueFd> PerfRing::OpenWriter(const perf_event_attr& attributes, pid_t pid, int cpu,
                                      unsigned long flags) const {
  SONDE_ASSIGN(UniqueFd writer, OpenPerfEvent(attributes, pid, cpu, flags));
  if (ioctl(writer.get(), PERF_EVENT_IOC_SET_OUTPUT, fd()) != 0) {
    return FailWithErrno("cannot connect a perf event to its ring");
  }
  return writer;
}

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
    // Release, so that the kernel overwrites nothing that we have yet to read.
    __atomic_store_n(&page_->data_tail, tail, __ATOMIC_RELEASE);
  }
  __atomic_store_n(&page_->data_tail, head, __ATOMIC_RELEASE);  // Past a damaged record too.
}

Result<std::vector<std::unique_ptr<PerfRing>>> MapSharedRings(const std::vector<int>& cpus,
                                                              size_t size) {
  perf_event_attr attributes = QuietEvent();
  attributes.disabled = 1;
  attributes.watermark = 1;
  attributes.wakeup_watermark = size / 4;
  std::vector<std::unique_ptr<PerfRing>> rings;
  for (const int cpu : cpus) {
    SONDE_ASSIGN(UniqueFd event, OpenPerfEvent(attributes, getpid(), cpu));
    SONDE_ASSIGN(rings.emplace_back(), PerfRing::Map(std::move(event), size));
  }
  return rings;
}

std::vector<int> DescriptorsOf(const std::vector<std::unique_ptr<PerfRing>>& rings) {
  std::vector<int> fds(rings.size());
  std::transform(rings.begin(), rings.end(), fds.begin(), [](auto& ring) { return ring->fd(); });
  return fds;
}

}  // namespace sonde
