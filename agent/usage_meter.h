// Reads what a trigger's target uses, leaving out the agent's own work. For one thread.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/process/usage_reader.h"
#include "agent/recorder/options.h"
#include "base/clock.h"

namespace sonde {

bool CoversThisProcess(const Target& target);

// For an embedded agent, on its own thread. `recordings` is the CPU time of its other threads.
std::vector<ProcessUsage> ReadHostProgram(const Target& target, Duration recordings);

// For a daemon. Within a pass, /proc is listed once and each usage is read once.
class UsageMeter {
 public:
  std::vector<ProcessUsage> Read(const Target& target);
  // Gives how far apart such passes must be to take at most a tenth of a CPU, and half the time.
  Duration EndPass();

 private:
  struct Reader {
    UsageReader reader;
    std::optional<std::vector<ProcessUsage>> usage;  // In this pass.
  };
  struct Pass {
    BootTime start;
    Duration cpu_time;  // Of this thread, at the start.
    std::optional<std::vector<pid_t>> pids;
    UsageReader::Pass read;
  };

  std::map<std::pair<Target::Kind, std::string>, Reader> readers_;
  std::optional<Pass> pass_;
};

}  // namespace sonde
