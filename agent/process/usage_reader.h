// What the processes of a target use, cheaply enough to ask every second. One thread at a time.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/duration.h"

namespace sonde {

struct ProcessUsage {
  pid_t pid = 0;
  uint64_t start_ticks = 0;  // Tells apart processes that had the same pid.
  std::string comm;          // Any bytes.
  Duration cpu_time{0};
  int64_t resident_bytes = 0;
};

// Whether a glob matches the comm or the base name of the executable of a process.
bool HasName(pid_t pid, const std::string& comm, const std::string& glob);

// Zero but for the pid if /proc does not tell.
ProcessUsage ReadOwnUsage();

class UsageReader {
 public:
  using Covers = std::function<bool(pid_t pid, const std::string& comm)>;
  // What has been read in one pass, by any reader. Empty for a process that is left out.
  using Pass = std::map<pid_t, std::optional<ProcessUsage>>;

  // Leaves out kernel threads, and the caller and its children. Only new processes and those that
  // were covered are read at each call. One that comes to be covered later in its life, by exec or
  // by a move to another cgroup, is found within ten calls.
  std::vector<ProcessUsage> Read(const std::vector<pid_t>& pids, const Covers& covers,
                                 Pass* shared = nullptr);

 private:
  std::map<pid_t, uint64_t> misses_;  // The calls in a row at which each was not covered.
};

}  // namespace sonde
