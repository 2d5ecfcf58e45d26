// What an agent decides about runs: it reconciles those that the controller wants with those that
// it has, holds them to their deadlines, and says what to report and upload.
//
// It has no clock, thread or socket. Events come in as calls, after any of which the owner calls
// Advance with the time, so that a test can play days in a moment. One thread at a time may use it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/link/uploader.h"
#include "agent/recorder/recording.h"
#include "agent/scheduler/policy.h"
#include "agent/scheduler/waiting_runs.h"
#include "agent/spool/spool.h"
#include "schema/link_message.h"

namespace sonde {

// What a scheduler has done for it. None of these may call the scheduler.
class SchedulerEffects {
 public:
  virtual ~SchedulerEffects() = default;

  virtual void Send(const link::Message& message) = 0;

  // Gives the sampler in use, if one is needed. On success, calls of OnWindow and one of OnEnd
  // follow.
  virtual Result<std::string> StartRecording(const link::RunOrder& order,
                                             RecordingOptions options) = 0;
  virtual void StopRecording(const std::string& session) = 0;
};

struct SchedulerOptions {
  Policy policy;
  uint64_t epoch = 0;
  std::string boot_id;
  // Gives the pids of RunOrder::embedded.
  std::function<std::map<std::string, pid_t>(const std::vector<std::string>&)> find_processes;
  // The spool is that of a process that has ended. Its runs are wound up, and none is started.
  bool leftover = false;
  Duration spool_age{0};  // These two as in UploadOptions.
  uint64_t daily_bytes = 0;
  std::function<WallTime()> wall_now = WallNow;  // Only for what people are shown.
};

class Scheduler {
 public:
  // A recording ends by itself. One that has not, this long after it should have, is stopped.
  static constexpr Duration kGrace = std::chrono::seconds(5);
  // Of the plans' ended runs, this many are reported at a time. The rest wait in the spool.
  static constexpr size_t kMostDelivering = 16;
  // Of those that the spool could not store, this many wait in memory, and are tried this often.
  static constexpr size_t kMostUnstored = 256;
  static constexpr Duration kStoreRetry = std::chrono::minutes(1);

  // Ends the runs that the spool shows as recording, since nothing records them any more.
  Scheduler(SchedulerOptions options, Spool& spool, SchedulerEffects& effects);

  // Ignores what is not meant for it.
  void OnMessage(const link::Message& message);
  void OnWanted(const link::Wanted& wanted);
  void OnReceipt(const link::Receipt& receipt);
  void OnRunClosed(const link::RunClosed& closed);
  void OnDisconnected();

  // Starts a plan's run, and stores `state` with it. One that cannot start is a failed run.
  Status StartOwn(link::Origin origin, const Spool::State& state, BootTime now);
  bool IsRecording(const std::string& session) const;

  // Between these two the run does not end, because windows are due from another recording.
  void Hold(const std::string& session) { runs_.at(session).held = true; }
  void Release(const std::string& session);

  // An error is a window that was recorded and could not be encoded.
  void OnWindow(const std::string& session, const Result<EncodedWindow>& window);
  void OnEnd(const std::string& session, const Result<RecordingEnd>& end);

  // Stops every recording, and starts no other.
  void Shutdown();

  // Does what is due. Returns when to call it again even if nothing happens.
  std::optional<BootTime> Advance(BootTime now);

  bool recording() const { return Recordings() != 0; }

  // Whether nothing is being recorded, and nothing that could be sent awaits an answer.
  bool idle() const { return !recording() && !uploader_.deadline(); }

  // Whether more than the spool's upkeep depends on Advance being called on time.
  bool punctual() const { return !idle() || waiting_.next() || held_by_budget(); }

  // Whether the controller is known to have all of every run, so that the spool can be deleted.
  bool settled() const {
    return reconciled_ && runs_.empty() && !waiting_.next() && !more_open_ && idle();
  }

  // For the operator, about the agent as a whole.
  const std::vector<std::string>& notices() const { return notices_; }
  // All but the plans. It adds up the spool, so it is not for every event.
  link::AgentStatus Describe();
  // Whether the daily budget holds uploads back.
  bool held_by_budget() const { return uploader_.held(); }

  const Policy& policy() const { return options_.policy; }
  const std::string& boot_id() const { return options_.boot_id; }
  WallTime wall_now() const { return options_.wall_now(); }

 private:
  struct Run : StoredRun {
    bool wanted = false;
    bool delivering = false;  // It is one of the kMostDelivering.
    bool held = false;
    bool unstored = false;  // The spool has an older state of it, or none.
    std::optional<Result<RecordingEnd>> held_end;
    std::optional<BootTime> deadline;
    std::optional<link::RunEnd> stopping;     // Why it was told to stop.
    std::optional<link::RunReport> reported;  // On this connection.
    std::map<std::string, pid_t> embedded;

    bool recording() const { return report.end == link::RunEnd::kNone; }
  };

  Run Recall(const StoredRun& stored);
  // Whether the spool knows the run, which is then in `runs_`.
  Result<bool> Find(const std::string& session);
  void Adopt(const WaitingRuns::Due& due);
  Status Start(Run& run, const std::optional<Spool::State>& state = {});
  void Stop(Run& run, link::RunEnd why);
  void End(Run& run, link::RunEnd how, std::string reason);
  void Store(Run& run);
  std::optional<BootTime> RetryStores(BootTime now);
  void LimitUnstored();
  void NoteLoss(const Spool::Loss& loss);
  void NoteSpoolLosses();
  void ChooseRunsToKeep();
  void Report(Run& run);
  int64_t Recordings() const;

  SchedulerOptions options_;
  Spool& spool_;
  SchedulerEffects& effects_;
  Uploader uploader_;
  WaitingRuns waiting_;
  // Those that are wanted, recording, being delivered or unstored. What is here is right even when
  // the spool cannot be written.
  std::map<std::string, Run> runs_;
  bool more_open_ = true;         // The spool may have open runs that are not in `runs_`.
  std::set<std::string> closed_;  // On this connection, in case the spool could not store that.
  uint64_t sequence_ = 0;
  std::optional<BootTime> next_store_;
  int64_t forgotten_ = 0;    // Unstored runs that were past the limit.
  bool reconciled_ = false;  // A Wanted has come on this connection.
  bool shutting_down_ = false;
  std::vector<std::string> notices_;
};

}  // namespace sonde
