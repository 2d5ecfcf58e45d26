// Runs an agent's schedules and triggers, with or without a controller, and keeps them and their
// clocks in the spool. Like the scheduler it has no clock of its own: events come in as calls,
// after any of which the owner calls Advance. One thread at a time may use it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "agent/plans/look_back.h"
#include "agent/plans/plan_clocks.h"
#include "agent/plans/threshold_watch.h"
#include "agent/plans/trigger_gate.h"

namespace sonde {

struct PlannerOptions {
  uint64_t seed = 0;  // For jitter and the ids of sessions, so it differs for each start.
  std::vector<link::Plan> plans;  // From the agent's own configuration. They have no id.
  bool embedded = false;          // So a program can fire triggers by name.
};

class Planner {
 public:
  // A trigger whose run could not start tries again after this, if its cooldown is longer.
  static constexpr Duration kRetry = std::chrono::minutes(1);
  // Elapsed time is stored after this long, and then ever less often. A loss of power so delays a
  // plan by no more than about half of the time that the agent had run.
  static constexpr Duration kFirstCheckpoint = std::chrono::seconds(15);
  static constexpr Duration kLongestCheckpoint = std::chrono::minutes(30);

  Planner(PlannerOptions options, Spool& spool, Scheduler& scheduler, PlannerEffects& effects);

  // Replaces those that came from the controller.
  void OnPlans(std::vector<link::Plan> plans) { told_ = std::move(plans); }

  // Fires the "sdk" triggers of that name, unless they are cooling down.
  void OnTrigger(std::string_view name);

  void OnLookBackWindow(uint64_t id, Result<LookBackWindow> window);
  void OnLookBackEnd(uint64_t id, const Result<RecordingEnd>& end);

  // Stops the look-backs, and starts nothing more.
  void Shutdown();

  // Does what is due. Returns when to call it again even if nothing happens.
  std::optional<BootTime> Advance(BootTime now);

  std::vector<link::PlanState> States() const;
  NamedTriggers Named() const;
  bool empty() const { return entries_.empty(); }

 private:
  struct Entry {
    link::Plan plan;
    PlanClock clock;
    Target target;
    std::string refusal;  // Why it cannot run, until the plans change.
    std::string failure;  // Why its latest run did not start.
    std::string session;  // Of its latest run.
    ThresholdWatch watch;
    bool asked = false;  // By the program.
    LookBack* look_back = nullptr;
  };

  void Load(BootTime now);
  void Adopt(const std::vector<link::Plan>& told, const PlanClocks& clocks, BootTime now);
  Status Prepare(Entry& entry);
  std::optional<BootTime> AdvanceSchedule(Entry& entry, BootTime now);
  std::optional<BootTime> WatchThresholds(BootTime now);
  bool IsReady(const Entry& entry, BootTime now) const;
  void Fire(Entry& entry, const Excess& excess, BootTime now);
  // Empty if it did not start.
  std::optional<link::RunOrder> StartRun(Entry& entry, const Excess& excess, BootTime now);
  std::optional<BootTime> Checkpoint(BootTime now);
  std::string EncodeClocks(BootTime now) const;
  void StorePlans();
  Duration DrawDelay(const link::Plan& plan);

  const PlannerOptions options_;
  Spool& spool_;
  Scheduler& scheduler_;
  PlannerEffects& effects_;
  std::mt19937_64 random_;
  std::optional<std::vector<link::Plan>> told_;
  std::string encoded_plans_;  // Those from the controller, as they should be in the spool.
  std::map<std::string, Entry> entries_;
  std::map<uint64_t, LookBack> look_backs_;  // One whose plan is gone stays until it has ended.
  uint64_t last_look_back_ = 0;
  std::optional<BootTime> started_at_;
  BootTime stored_at_;
  // All triggers take their readings in one pass, so that they can share the work.
  BootTime next_reading_;
  Duration reading_interval_ = ThresholdWatch::kInterval;
  bool unstored_ = false;  // The clocks have changed.
  bool shutting_down_ = false;
};

}  // namespace sonde
