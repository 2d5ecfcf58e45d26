#include "agent/process/usage_reader.h"

#include <fnmatch.h>
#include <unistd.h>

#include "agent/process/mapped_region.h"
#include "agent/process/process_list.h"
#include "base/file.h"

namespace sonde {
namespace {

constexpr uint64_t kCallsWhileNew = 2;  // The first may come between a fork and its exec.
constexpr uint64_t kCallsBetweenLooks = 10;

std::optional<ProcessStatus> ReadStatus(const std::string& folder) {
  const auto stat = ReadFile(folder + "/stat");
  return stat ? ParseProcessStatus(*stat) : std::nullopt;
}

ProcessUsage UsageOf(pid_t pid, ProcessStatus status) {
  const uint64_t tick = 1'000'000'000 / sysconf(_SC_CLK_TCK);
  return {pid, status.start_ticks, std::move(status.comm), Duration(status.cpu_ticks * tick),
          status.resident_pages * sysconf(_SC_PAGESIZE)};
}

}  // namespace

bool HasName(pid_t pid, const std::string& comm, const std::string& glob) {
  if (fnmatch(glob.c_str(), comm.c_str(), 0) == 0) return true;
  const auto link = ReadLink(pid == getpid() ? "/proc/self/exe" : fmt::format("/proc/{}/exe", pid));
  if (!link) return false;
  const std::string_view path = WithoutDeletedMark(*link);
  return fnmatch(glob.c_str(), std::string(path.substr(path.rfind('/') + 1)).c_str(), 0) == 0;
}

ProcessUsage ReadOwnUsage() {
  return UsageOf(getpid(), ReadStatus("/proc/self").value_or(ProcessStatus()));
}

std::vector<ProcessUsage> UsageReader::Read(const std::vector<pid_t>& pids, const Covers& covers,
                                            Pass* shared) {
  Pass own;
  Pass& pass = shared != nullptr ? *shared : own;
  const pid_t self = getpid();
  std::vector<ProcessUsage> usage;
  const std::map<pid_t, uint64_t> earlier = std::exchange(misses_, {});
  for (const pid_t pid : pids) {
    const auto found = earlier.find(pid);
    const uint64_t misses = found == earlier.end() ? 0 : found->second;
    // The pid spreads the looks over the calls.
    if (misses < kCallsWhileNew || (misses + pid) % kCallsBetweenLooks == 0) {
      const auto [place, added] = pass.try_emplace(pid);
      std::optional<ProcessUsage>& read = place->second;
      auto status = added ? ReadStatus(fmt::format("/proc/{}", pid)) : std::nullopt;
      if (status && !status->is_kernel_thread && pid != self && status->parent != self) {
        read = UsageOf(pid, *std::move(status));
      }
      if (read && covers(pid, read->comm)) {
        usage.push_back(*read);
        continue;
      }
    }
    misses_[pid] = misses + 1;
  }
  return usage;
}

}  // namespace sonde
