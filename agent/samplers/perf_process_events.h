// Forks, execs, exits and executable mappings, from perf's records. For one thread at a time.
#pragma once

#include <memory>
#include <optional>

#include "agent/process/process_event.h"
#include "agent/samplers/perf_event.h"

namespace sonde {

// Makes an event write the records that ParseProcessEvent reads, each ending in its time.
void RequestProcessEvents(perf_event_attr& attributes);

// Empty for other records, and for processes outside our PID namespace.
std::optional<ProcessEvent> ParseProcessEvent(const perf_event_header& header, Bytes body);

// A thread has started, or has a new name.
struct ThreadEvent {
  EventTime time = 0;
  pid_t pid = 0;
  pid_t tid = 0;
  pid_t creator = 0;  // The thread that started it, whose name it has. 0 for a new name.
  pid_t parent = 0;   // The creator's process.
  std::string name;
  bool is_exec = false;
};

class PerfProcessEvents final : public ProcessEventSource {
 public:
  // Of every process on the host.
  static Result<std::unique_ptr<PerfProcessEvents>> Open(const std::vector<int>& cpus);

  // Of what is given to Watch. The caller has to take the thread events too.
  static Result<std::unique_ptr<PerfProcessEvents>> OpenUnattached(const std::vector<int>& cpus);

  // Reports on `tid`, or on everything if that is -1, for as long as the result lives. It is
  // inherited as `timer` is.
  Result<std::vector<UniqueFd>> Watch(pid_t tid, const perf_event_attr& timer) const;

  // Readable when a ring is filling up.
  std::vector<int> Descriptors() const;

  std::vector<ProcessEvent> Take() override;

  // Those that Take has come across, oldest first.
  std::vector<ThreadEvent> TakeThreadEvents();

 private:
  PerfProcessEvents() = default;
  void ReadRings();

  std::vector<std::unique_ptr<PerfRing>> rings_;
  std::vector<ProcessEvent> held_;
  std::vector<int> cpus_;  // Empty unless opened unattached.
  std::vector<ThreadEvent> thread_events_;
};

}  // namespace sonde
