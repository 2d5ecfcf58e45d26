// The real dispatcher and spool on a device in virtual time, whose recordings and processes are
// made up.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/dispatcher.h"

namespace sonde {

link::Plan Schedule(Duration every, Duration jitter = {});
// Above 80% CPU for 5 s, with a cooldown of 10 minutes.
link::Plan CpuTrigger();

struct Device : SchedulerEffects, PlannerEffects {
  struct Started {
    BootTime at;
    Duration age;  // Of the device, which a reboot does not reset.
    link::RunOrder order;
  };
  struct Process {
    ProcessUsage usage;
    double load = 0;  // In CPUs.
  };

  Device() { Restart(); }

  // As after a crash, with the agent away for `down`.
  void Restart(Duration down = {});
  // As after a loss of power. The agent starts 5 s into the new boot.
  void Reboot();
  // Ends recordings when they are due, and calls Advance when it asks to be called.
  void Pass(Duration time);
  void Advance() { next = dispatcher->Advance(now); }
  void Receive(const link::Message& message);
  void Connect(const std::vector<link::Plan>& plans) { Receive(link::Wanted{.plans = plans}); }
  // Connects just for long enough to get the plans.
  void Give(const std::vector<link::Plan>& plans);
  // Commits each chunk and closes each finished run, until the device has no more to say.
  void Serve();
  // The latest, once any change has had the time to be sent.
  link::AgentStatus LatestStatus();

  void Send(const link::Message& message) override;
  Result<std::string> StartRecording(const link::RunOrder& order, RecordingOptions asked) override;
  void StopRecording(const std::string& session) override { ends[session] = now; }
  std::vector<ProcessUsage> ReadUsage(const Target&) override;
  Status StartLookBack(uint64_t id, RecordingOptions asked) override;
  BootTime CutLookBack(uint64_t) override { return now; }
  void StopLookBack(uint64_t) override { look_back_stopped = true; }

  DispatcherOptions options;
  Spool spool = *Spool::Open(":memory:", 4 << 20);
  std::unique_ptr<Dispatcher> dispatcher;
  BootTime now{std::chrono::hours(1)};
  Duration age{0};
  std::optional<BootTime> next;

  std::string sampler_failure;
  std::vector<Started> started;
  std::map<std::string, BootTime> ends;  // Of the recordings under way.
  std::vector<Process> processes;
  int readings = 0;
  uint64_t look_back = 0;
  RecordingOptions look_back_options;
  std::vector<BootTime> look_back_starts;
  bool look_back_stopped = false;

  std::vector<link::Message> unanswered;
  std::vector<link::AgentStatus> statuses;
  std::map<std::string, link::RunReport> reports;
  std::map<link::UploadId, link::Chunk> committed;  // Each with all its bytes.
};

}  // namespace sonde
