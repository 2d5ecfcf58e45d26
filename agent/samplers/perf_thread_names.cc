#include "agent/samplers/perf_thread_names.h"

#include <csignal>

#include "base/file.h"

namespace sonde {

std::optional<std::string> ReadThreadName(pid_t tid) {
  const Result<std::string> line = ReadFile(fmt::format("/proc/{}/comm", tid));
  return line.ok() ? std::optional(line->substr(0, line->size() - 1)) : std::nullopt;
}

void PerfThreadNames::Apply(const ThreadEvent& event) {
  std::string name = event.creator != 0 ? At(event.creator, event.time) : event.name;
  Thread& thread = threads_[event.tid];
  thread.names[event.time] = std::move(name);
  thread.has_ended = false;
}

std::string PerfThreadNames::At(pid_t tid, EventTime time) {
  Thread& thread = threads_[tid];
  if (thread.names.empty()) thread.names[0] = ReadThreadName(tid).value_or("");
  const auto later = thread.names.upper_bound(time);
  return (later == thread.names.begin() ? later : std::prev(later))->second;
}

void PerfThreadNames::Reread(pid_t tid) {
  if (auto name = ReadThreadName(tid)) threads_[tid] = {.names = {{0, *std::move(name)}}};
}

void PerfThreadNames::Sweep() {
  std::erase_if(threads_, [](const auto& entry) { return entry.second.has_ended; });
  for (auto& [tid, thread] : threads_) {
    thread.names.erase(thread.names.begin(), thread.names.lower_bound(thread.newest_at_sweep));
    thread.newest_at_sweep = thread.names.rbegin()->first;
    thread.has_ended = kill(tid, 0) != 0 && errno == ESRCH;
  }
}

}  // namespace sonde
