// A host with the agent's real scheduler, planner, uploader and spool. Only its recordings and its
// clocks are made up. Each window holds a function that no other has, by which it can be counted.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/dispatcher.h"
#include "tests/simulation/simulated_controller.h"

namespace sonde {

inline constexpr std::string_view kWindowPrefix = "window ";

struct DeviceLimits {
  int64_t quota = kDefaultSpoolBytes;
  Duration spool_age{0};
  uint64_t daily_bytes = 0;
  size_t tree_bytes = 0;  // What a window's whole tree takes in the spool, beside its cut.
};

struct RecordedWindow {
  std::string function;
  WallTime start;  // In true time.
};

class SimulatedDevice final : private SchedulerEffects, private PlannerEffects {
 public:
  SimulatedDevice(World& world, SimulatedController& controller, std::string name,
                  std::string spool_path, DeviceLimits limits);

  void Start();
  void Kill();  // Without a word, as by SIGKILL.
  void Reboot();
  void SetReachable(bool reachable);
  void StepClock(Duration step) { skew_ += step; }

  const std::string& name() const { return name_; }
  const DeviceLimits& limits() const { return limits_; }
  // By session: every window that was handed to the scheduler.
  const std::map<std::string, std::vector<RecordedWindow>>& recorded() const { return recorded_; }
  bool settled() const { return dispatcher_->settled(); }

 private:
  struct Recording {
    WallTime started;
    WallTime window_start;
    Duration duration;
    bool stuck = false;  // It does not end until it is stopped.
    Lifetime lifetime = NewLifetime();
  };

  void Send(const link::Message& message) override;
  Result<std::string> StartRecording(const link::RunOrder& order,
                                     RecordingOptions options) override;
  void StopRecording(const std::string& session) override;
  std::vector<ProcessUsage> ReadUsage(const Target& /*target*/) override { return {}; }
  Status StartLookBack(uint64_t /*id*/, RecordingOptions /*options*/) override {
    return Fail(ErrorKind::kUnavailable, "a simulated device cannot look back");
  }
  BootTime CutLookBack(uint64_t /*id*/) override { return BootAt(world_.now()); }
  void StopLookBack(uint64_t /*id*/) override {}

  void Connect();
  void OnMessage(const link::Message& message);
  void OnClosed();
  void Advance();
  void AwaitWindow(const std::string& session);
  void CloseWindow(const std::string& session);
  void EndRecording(const std::string& session, RecordingEnd::Reason reason);
  BootTime BootAt(WallTime time) const { return BootTime(time - booted_); }

  World& world_;
  SimulatedController& controller_;
  const std::string name_;
  const std::string spool_path_;
  const DeviceLimits limits_;
  std::map<std::string, std::vector<RecordedWindow>> recorded_;
  int windows_ = 0;
  bool reachable_ = true;
  std::vector<uint64_t> lineage_;

  // Of this boot.
  std::string boot_id_;
  WallTime booted_;
  Duration skew_{0};

  // Of this start of the agent.
  uint64_t epoch_ = 0;
  Lifetime process_;
  Lifetime timer_;
  Lifetime dialling_;
  std::optional<Spool> spool_;
  std::optional<Dispatcher> dispatcher_;
  std::map<std::string, Recording> recordings_;
  std::shared_ptr<SimulatedLink> link_;
  bool welcomed_ = false;
};

}  // namespace sonde
