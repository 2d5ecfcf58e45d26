// The processes of our PID namespace, as /proc shows them.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/duration.h"

namespace sonde {

struct ProcessSummary {
  pid_t pid = 0;
  std::string comm;        // Any bytes.
  std::string executable;  // Any bytes. Empty when we may not see it.
  Duration cpu_time{0};
};

// Without kernel threads, by pid. Command lines are left out: they often hold secrets.
std::vector<ProcessSummary> ListProcesses();

std::vector<pid_t> ListPids();

// What ListProcesses shows of the caller.
ProcessSummary DescribeOwnProcess();

struct ProcessStatus {
  std::string comm;
  bool is_kernel_thread = false;
  uint64_t cpu_ticks = 0;
  uint64_t start_ticks = 0;
  pid_t parent = 0;
  int64_t resident_pages = 0;
};

// Reads the text of /proc/PID/stat.
std::optional<ProcessStatus> ParseProcessStatus(std::string_view stat);

}  // namespace sonde
