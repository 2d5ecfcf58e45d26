// A whole agent: the shell that joins the dispatcher to the link, the recordings and the clock.
// Idle and without plans, it needs only the thread that calls Run, and wakes for the link's
// heartbeat. While its spool has windows it also wakes when one reaches the age limit, and daily to
// store the spool's clock: every 15 minutes if any is pending, or if it has a daily budget.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/link/controller_link.h"
#include "agent/plans/trigger_gate.h"
#include "agent/process/process_list.h"
#include "agent/scheduler/policy.h"
#include "agent/spool/spool.h"
#include "base/result.h"
#include "net/event_loop.h"

namespace sonde {

struct AgentOptions {
  LinkOptions link;
  std::string data;  // The data folder.
  std::string name;  // The host's, if empty.
  std::map<std::string, std::string> labels;
  Policy policy;
  int64_t spool_bytes = kDefaultSpoolBytes;
  Duration window = std::chrono::seconds(10);
  Duration spool_age = kDefaultSpoolAge;  // These two as in UploadOptions.
  uint64_t daily_bytes = 0;
  // Schedules and triggers that need no controller. They have no id, and their names differ.
  std::vector<link::Plan> plans;

  // What this agent can profile, and with what.
  std::function<std::vector<ProcessSummary>()> list_processes;
  std::vector<std::string> samplers;

  // The agent lives inside the program that it profiles, and sees no other: `list_processes` is not
  // used. Its identity is new, and `link.join_token` is needed. Any number of processes may share
  // `data`, and `spool_bytes` is then for them all. If `data` is empty or cannot be written, the
  // spool is in memory. A child of fork must neither use nor destroy its copy of the Agent; it
  // inherits no lock, and may create an Agent of its own.
  bool embedded = false;
  // Unless "auto", the only sampler that runs of the kind cpu may use.
  std::string sampler = "auto";
};

class Agent {
 public:
  // Takes the data folder, and does not touch the network.
  static Result<std::unique_ptr<Agent>> Create(AgentOptions options);
  virtual ~Agent() = default;

  // Serves until Stop, or until the controller cannot be served, which is an error. Either way the
  // partial windows are committed first. Call it once.
  virtual Status Run() = 0;

  // Any thread may call it, also before Run. Returns at once.
  virtual void Stop() = 0;

  // Fires the "sdk" triggers of that name. Any thread may call it. Returns at once.
  virtual TriggerOutcome Trigger(std::string_view name) = 0;

  // The loop that Run runs.
  virtual EventLoop& loop() = 0;
};

}  // namespace sonde
