// Keeps one trigger's low-rate recording going, and hands its latest windows to the run when the
// trigger fires. Until then nothing touches the spool. One thread at a time may use it.
#pragma once

#include <optional>
#include <string>

#include "agent/plans/look_back_ring.h"
#include "agent/plans/planner_effects.h"
#include "agent/scheduler/scheduler.h"

namespace sonde {

class LookBack {
 public:
  static constexpr Duration kFirstRetry = std::chrono::seconds(1);
  static constexpr Duration kLongestRetry = std::chrono::minutes(5);
  // How long a run waits for the window that was open when its trigger fired.
  static constexpr Duration kPatience = std::chrono::seconds(30);

  // `id` is never used twice. `options` are those of the trigger's runs, at the look-back's rate.
  LookBack(uint64_t id, RecordingOptions options, Duration span, Scheduler& scheduler,
           PlannerEffects& effects);

  void OnWindow(Result<LookBackWindow> window);
  void OnEnd(const Result<RecordingEnd>& end);

  // Call it right after the run has started: the look-back covers all until then, and the run's
  // recording all that follows. `pid` is zero for every process.
  void Fire(const link::RunOrder& run, pid_t pid, BootTime now);

  // For good.
  void Stop();

  std::optional<BootTime> Advance(BootTime now);

  bool running() const { return running_; }
  const std::string& problem() const { return problem_; }

 private:
  struct Firing {
    link::RunOrder run;
    pid_t pid = 0;
    BootTime at;
    WallTime wall_at;
    BootTime cut;
  };

  void Deliver(const Firing& firing, const LookBackRing::Taken& taken);
  void Release();

  const uint64_t id_;
  RecordingOptions options_;
  const Duration span_;
  Scheduler& scheduler_;
  PlannerEffects& effects_;
  LookBackRing ring_;
  std::optional<Firing> firing_;  // While its last window is awaited.
  bool running_ = false;
  bool stopped_ = false;
  std::optional<BootTime> started_at_;  // Of the latest try, until the next is planned.
  BootTime retry_at_;
  Duration retry_ = kFirstRetry;
  std::string problem_;
};

}  // namespace sonde
