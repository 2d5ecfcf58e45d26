// Reads what a trigger's target uses, leaving out the agent's own work. For one thread.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/process/usage_reader.h"
#include "agent/recorder/options.h"
#include "base/clock.h"

namespace sonde {

bool CoversThisProcess(const Target& target);

// For an embedded agent, on its own thread. `recordings` is the CPU time of its other threads.
std::vector<ProcessUsage> ReadHostProgram(const Target& target, Duration recordings);

// For a daemon.
class UsageMeter {
 public:
  std::vector<ProcessUsage> Read(const Target& target, BootTime now);

 private:
  struct Reader {
    UsageReader reader;
    BootTime used_at;
  };

  std::map<std::pair<Target::Kind, std::string>, Reader> readers_;
};

}  // namespace sonde
