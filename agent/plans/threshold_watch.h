// Finds a process that has been above a trigger's threshold for long enough. Pure.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/process/usage_reader.h"
#include "base/clock.h"
#include "schema/link_message.h"

namespace sonde {

struct Excess {
  pid_t pid = 0;
  std::string cause;  // For people: which process, and at what value.
};

class ThresholdWatch {
 public:
  static constexpr Duration kInterval = std::chrono::seconds(1);

  // Takes one reading of the plan's target. The CPU must be above the threshold between each two
  // readings, and the memory at each. Of several such processes it gives the highest.
  // `interval` is the time that was meant to pass since the last reading.
  std::optional<Excess> Observe(const link::Plan& plan, const std::vector<ProcessUsage>& processes,
                                BootTime now, Duration interval = kInterval);

 private:
  struct Streak {
    BootTime since;
    Duration cpu_time;  // At `since`.
  };
  struct Seen {
    Duration cpu_time;
    std::optional<Streak> above;
  };

  BootTime read_at_;
  std::map<std::pair<pid_t, uint64_t>, Seen> seen_;  // By pid and start.
};

}  // namespace sonde
