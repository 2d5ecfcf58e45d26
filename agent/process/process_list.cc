#include "agent/process/process_list.h"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "agent/process/mapped_region.h"
#include "base/file.h"
#include "base/text.h"

namespace sonde {
namespace {

std::optional<ProcessSummary> Describe(const std::string& folder, pid_t pid) {
  const uint64_t tick = 1'000'000'000 / sysconf(_SC_CLK_TCK);
  const auto stat = ReadFile(folder + "/stat");
  auto status = stat.ok() ? ParseProcessStatus(*stat) : std::nullopt;
  if (!status || status->is_kernel_thread) return std::nullopt;
  const auto executable = ReadLink(folder + "/exe");
  return ProcessSummary{pid, std::move(status->comm),
                        std::string(executable.ok() ? WithoutDeletedMark(*executable) : ""),
                        Duration(status->cpu_ticks * tick)};
}

}  // namespace

std::optional<ProcessStatus> ParseProcessStatus(std::string_view stat) {
  // The name is between the first and the last parenthesis, and may hold anything.
  const size_t open = stat.find('(');
  const size_t close = stat.rfind(") ");
  if (close == std::string_view::npos || open >= close) return std::nullopt;
  const std::vector<std::string_view> fields = Split(stat.substr(close + 2), ' ');
  if (fields.size() < 13) return std::nullopt;
  const auto flags = ParseInteger<uint32_t>(fields[6]);
  const auto user = ParseInteger<uint64_t>(fields[11]);
  const auto system = ParseInteger<uint64_t>(fields[12]);
  if (!flags || !user || !system) return std::nullopt;
  constexpr uint32_t kKernelThread = 0x00200000;
  const auto number = [&](size_t i) {
    return i < fields.size() ? ParseInteger<uint64_t>(fields[i]).value_or(0) : 0;
  };
  return ProcessStatus{.comm = std::string(stat.substr(open + 1, close - open - 1)),
                       .is_kernel_thread = (*flags & kKernelThread) != 0,
                       .cpu_ticks = *user + *system,
                       .start_ticks = number(19),
                       .parent = static_cast<pid_t>(number(1)),
                       .resident_pages = static_cast<int64_t>(number(21))};
}

std::vector<pid_t> ListPids() {
  std::vector<pid_t> pids;
  const std::unique_ptr<DIR, int (*)(DIR*)> proc(opendir("/proc"), closedir);
  while (const dirent* entry = proc ? readdir(proc.get()) : nullptr) {
    if (const auto pid = ParseInteger<pid_t>(entry->d_name)) pids.push_back(*pid);
  }
  std::sort(pids.begin(), pids.end());
  return pids;
}

std::vector<ProcessSummary> ListProcesses() {
  std::vector<ProcessSummary> processes;
  for (const pid_t pid : ListPids()) {
    if (auto process = Describe(fmt::format("/proc/{}", pid), pid))
      processes.push_back(*std::move(process));
  }
  return processes;
}

ProcessSummary DescribeOwnProcess() {
  return Describe("/proc/self", getpid())
      .value_or(ProcessSummary{getpid(), program_invocation_short_name});
}

}  // namespace sonde
