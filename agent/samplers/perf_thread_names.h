// What each thread was called at the time of a sample, which perf's samples do not say. For one
// thread at a time.
#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "agent/samplers/perf_process_events.h"

namespace sonde {

// As /proc has it now. Empty if the thread has ended.
std::optional<std::string> ReadThreadName(pid_t tid);

class PerfThreadNames {
 public:
  void Apply(const ThreadEvent& event);

  // Asks /proc about a thread that no event has named. Empty if that has ended too.
  std::string At(pid_t tid, EventTime time);

  // For a thread whose events have not been reported until now.
  void Reread(pid_t tid);

  // Drops what only samples from before the previous call could need.
  void Sweep();

 private:
  struct Thread {
    std::map<EventTime, std::string> names;  // By the time from which each held.
    EventTime newest_at_sweep = 0;
    bool has_ended = false;
  };

  std::unordered_map<pid_t, Thread> threads_;
};

}  // namespace sonde
