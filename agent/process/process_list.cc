#include "agent/process/process_list.h"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "agent/process/mapped_region.h"
#include "base/file.h"
#include "base/text.h"

namespace sonde {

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
  return ProcessStatus{std::string(stat.substr(open + 1, close - open - 1)),
                       (*flags & kKernelThread) != 0, *user + *system};
}

std::vector<ProcessSummary> ListProcesses() {
  const uint64_t tick = 1'000'000'000 / sysconf(_SC_CLK_TCK);
  std::vector<ProcessSummary> processes;
  const std::unique_ptr<DIR, int (*)(DIR*)> proc(opendir("/proc"), closedir);
  while (const dirent* entry = proc ? readdir(proc.get()) : nullptr) {
    const auto pid = ParseInteger<pid_t>(entry->d_name);
    if (!pid) continue;
    const auto stat = ReadFile(fmt::format("/proc/{}/stat", *pid));
    auto status = stat.ok() ? ParseProcessStatus(*stat) : std::nullopt;
    if (!status || status->is_kernel_thread) continue;
    const auto executable = ReadLink(fmt::format("/proc/{}/exe", *pid));
    processes.push_back({*pid, std::move(status->comm),
                         std::string(executable.ok() ? WithoutDeletedMark(*executable) : ""),
                         Duration(status->cpu_ticks * tick)});
  }
  std::sort(processes.begin(), processes.end(),
            [](const auto& a, const auto& b) { return a.pid < b.pid; });
  return processes;
}

}  // namespace sonde
