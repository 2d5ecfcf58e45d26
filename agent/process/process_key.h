// Names a process in a way that holds across PID namespaces, so that a host's daemon recognizes a
// process that has an agent of its own. Any thread may call these.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace sonde {

// Each field is zero if /proc does not show it to us.
struct ProcessKey {
  pid_t pid = 0;  // In its own namespace.
  uint64_t pid_namespace = 0;
  uint64_t start = 0;  // In clock ticks since the boot, as the reader's time namespace has it.
  uint64_t time_namespace = 0;  // The reader's.
};

// Whether two views of a process, taken in the same boot, are of the same one.
bool IsSameProcess(const ProcessKey& a, const ProcessKey& b);

// This process's key, as text that is unique to this boot.
std::string OwnProcessKey();

// Those of `keys` whose processes we can see, each with its pid in our namespace.
std::map<std::string, pid_t> FindProcesses(const std::vector<std::string>& keys);

}  // namespace sonde
