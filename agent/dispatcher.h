// All that an agent decides: it passes each event to the scheduler or the planner, and tells the
// controller how the agent is doing. It has no clock, thread or socket. After any event the owner
// calls Advance with the time. One thread at a time may use it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/plans/planner.h"
#include "agent/scheduler/scheduler.h"

namespace sonde {

struct DispatcherOptions {
  SchedulerOptions scheduler;
  PlannerOptions planner;
  std::string notice;  // One more for the operator, unless empty.
};

class Dispatcher {
 public:
  // A status is sent at most this often, and only if it has changed.
  static constexpr Duration kStatusPause = std::chrono::seconds(1);

  Dispatcher(DispatcherOptions options, Spool& spool, SchedulerEffects& effects,
             PlannerEffects& planner_effects);

  void OnMessage(const link::Message& message);
  void OnDisconnected();

  // These are as in Scheduler and Planner.
  void OnWindow(const std::string& session, const Result<EncodedWindow>& window);
  void OnEnd(const std::string& session, const Result<RecordingEnd>& end);
  void OnTrigger(std::string_view name) { planner_.OnTrigger(name); }
  void OnLookBackWindow(uint64_t id, Result<LookBackWindow> window);
  void OnLookBackEnd(uint64_t id, const Result<RecordingEnd>& end);
  void Shutdown();
  std::optional<BootTime> Advance(BootTime now);
  bool recording() const { return scheduler_.recording(); }
  bool idle() const { return scheduler_.idle(); }
  bool punctual() const { return scheduler_.punctual() || !planner_.empty(); }
  bool settled() const { return scheduler_.settled(); }
  NamedTriggers Named() const { return planner_.Named(); }

  std::vector<std::string> Notices() { return Describe().notices; }

 private:
  link::AgentStatus Describe();
  std::optional<BootTime> SendStatus(BootTime now);

  SchedulerEffects& effects_;
  Scheduler scheduler_;
  Planner planner_;
  const std::string notice_;
  bool reconciled_ = false;
  bool spool_changed_ = false;             // Perhaps, since the last look.
  bool wanted_came_ = false;               // Likewise.
  bool held_ = false;                      // By the budget, at the last look.
  std::optional<link::AgentStatus> sent_;  // On this connection.
  BootTime next_look_;
};

}  // namespace sonde
