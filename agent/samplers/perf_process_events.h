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

// Of every process on the host.
class PerfProcessEvents final : public ProcessEventSource {
 public:
  static Result<std::unique_ptr<PerfProcessEvents>> Open(const std::vector<int>& cpus);

  // Readable when a ring is filling up.
  std::vector<int> Descriptors() const;

  std::vector<ProcessEvent> Take() override;

 private:
  PerfProcessEvents() = default;
  void ReadRings();

  std::vector<std::unique_ptr<PerfRing>> rings_;
  std::vector<ProcessEvent> held_;
};

}  // namespace sonde
