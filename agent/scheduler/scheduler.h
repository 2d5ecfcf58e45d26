// All that an agent decides: it reconciles the runs that the controller wants with those that it
// has, holds them to their deadlines, and says what to report and upload.
//
// It has no clock, thread or socket. Events come in as calls, after any of which the owner calls
// Advance with the time, so that a test can play days in a moment. One thread at a time may use it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/link/uploader.h"
#include "agent/recorder/recording.h"
#include "agent/scheduler/policy.h"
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
};

class Scheduler {
 public:
  // A recording ends by itself. One that has not, this long after it should have, is stopped.
  static constexpr Duration kGrace = std::chrono::seconds(5);

  // Ends the runs that the spool shows as recording, since nothing records them any more.
  Scheduler(SchedulerOptions options, Spool& spool, SchedulerEffects& effects);

  void OnWanted(const link::Wanted& wanted);
  void OnReceipt(const link::Receipt& receipt);
  void OnDisconnected();

  // An error is a window that was recorded and could not be encoded.
  void OnWindow(const std::string& session, const Result<EncodedWindow>& window);
  void OnEnd(const std::string& session, const Result<RecordingEnd>& end);

  // Stops every recording, and starts no other.
  void Shutdown();

  // Does what is due. Returns when to call it again even if nothing happens.
  std::optional<BootTime> Advance(BootTime now);

  // Whether nothing is being recorded, and nothing that could be sent awaits an answer.
  bool idle() const { return Recordings() == 0 && !uploader_.deadline(); }

  // Whether the controller is known to have all of every run, so that the spool can be deleted.
  bool settled() const { return reconciled_ && runs_.empty() && idle(); }

  // For the operator, about the agent as a whole.
  const std::vector<std::string>& notices() const { return notices_; }

 private:
  struct Run : StoredRun {
    bool wanted = false;
    std::optional<BootTime> deadline;
    std::optional<link::RunEnd> stopping;     // Why it was told to stop.
    std::optional<link::RunReport> reported;  // On this connection.
    std::map<std::string, pid_t> embedded;

    bool recording() const { return report.end == link::RunEnd::kNone; }
  };

  Run Recall(const StoredRun& stored);
  Run Adopt(const link::RunOrder& order);
  Status Start(Run& run);
  void Stop(Run& run, link::RunEnd why);
  void End(Run& run, link::RunEnd how, std::string reason);
  void Store(const StoredRun& run);
  void NoteLoss(const Spool::Loss& loss);
  void NoteSpoolLosses();
  void Report(Run& run);
  int64_t Recordings() const;

  SchedulerOptions options_;
  Spool& spool_;
  SchedulerEffects& effects_;
  Uploader uploader_;
  // Those that are wanted or recording. What is here is right even when the spool cannot be
  // written.
  std::map<std::string, Run> runs_;
  uint64_t sequence_ = 0;
  bool reconciled_ = false;  // A Wanted has come on this connection.
  bool shutting_down_ = false;
  std::vector<std::string> notices_;
};

}  // namespace sonde
