#include "agent/scheduler/scheduler.h"

#include <algorithm>

#include "base/log.h"

namespace sonde {

using link::RunEnd;
using link::RunPhase;

Scheduler::Scheduler(SchedulerOptions options, Spool& spool, SchedulerEffects& effects)
    : options_(std::move(options)), spool_(spool), effects_(effects), uploader_(spool) {
  // What is missed here is ended when the controller next asks for it.
  if (const auto left_over = spool_.RecordingRuns()) {
    for (const StoredRun& run : *left_over) Recall(run);
  }
  NoteSpoolLosses();
}

void Scheduler::OnWanted(const link::Wanted& wanted) {
  for (auto& [session, run] : runs_) run.wanted = false;
  for (const link::RunOrder& order : wanted.runs) {
    auto found = runs_.find(order.session);
    if (found == runs_.end()) {
      if (shutting_down_) continue;  // It is left for the next start.
      found = runs_.emplace(order.session, Adopt(order)).first;
    }
    found->second.wanted = true;
    if (order.cancelled) Stop(found->second, RunEnd::kCancelled);
    if (!reconciled_) uploader_.Confirm(order.session);
  }
  for (auto& [session, run] : runs_) {
    if (!run.wanted) Stop(run, RunEnd::kCancelled);
  }
  reconciled_ = true;
}

Scheduler::Run Scheduler::Recall(const StoredRun& stored) {
  Run run{stored};
  if (run.recording()) {
    const char* stopped = options_.leftover ? "the process ended" : "the agent restarted";
    End(run, RunEnd::kInterrupted, run.boot_id == options_.boot_id ? stopped : "the host rebooted");
  }
  return run;
}

Scheduler::Run Scheduler::Adopt(const link::RunOrder& order) {
  const Result<std::optional<StoredRun>> found = spool_.FindRun(order.session);
  if (const std::optional<StoredRun> stored = found ? *found : std::nullopt) return Recall(*stored);
  Run run{{order, options_.boot_id, {.session = order.session}}};
  if (!found) {
    End(run, RunEnd::kFailed, found.error().message);
  } else if (order.started) {
    End(run, RunEnd::kFailed,
        "the agent has no record of this run: its spool was lost or replaced, or another agent has "
        "a copy of its identity file");
  } else if (order.cancelled) {
    End(run, RunEnd::kCancelled, "");
  } else if (options_.leftover) {
    End(run, RunEnd::kFailed, "the process ended before the run began");
  } else if (const Status started = Start(run); !started) {
    End(run, RunEnd::kFailed, started.error().message);
  }
  return run;
}

Status Scheduler::Start(Run& run) {
  SONDE_ASSIGN(RecordingOptions recording, Admit(options_.policy, run.order, Recordings()));
  // Stored first, so that a run that crashes the agent is not tried again at each start.
  SONDE_TRY(spool_.PutRun(run));
  if (options_.find_processes) run.embedded = options_.find_processes(run.order.embedded);
  SONDE_ASSIGN(run.report.sampler, effects_.StartRecording(run.order, std::move(recording)));
  if (run.report.sampler.empty()) return {};
  Log(LogLevel::kInfo, "session {}: recording {} at {} Hz for {} with the {} sampler",
      run.order.session, run.order.kind, run.order.hz, FormatDuration(run.order.duration),
      run.report.sampler);
  return {};
}

void Scheduler::Stop(Run& run, RunEnd why) {
  if (!run.recording() || run.stopping) return;
  run.stopping = why;
  effects_.StopRecording(run.order.session);
}

void Scheduler::End(Run& run, RunEnd how, std::string reason) {
  run.report.end = how;
  run.report.reason = std::move(reason);
  Store(run);
  if (run.report.reason.empty()) {
    Log(LogLevel::kInfo, "session {}: ended; windows recorded: {}", run.order.session,
        run.report.windows);
  } else {
    Log(LogLevel::kWarning, "session {}: ended: {}", run.order.session, run.report.reason);
  }
}

void Scheduler::Store(const StoredRun& run) {
  if (const Status stored = spool_.PutRun(run); !stored) {
    Log(LogLevel::kWarning, "session {}: {}", run.order.session, stored.error().message);
  }
}

void Scheduler::OnWindow(const std::string& session, const Result<EncodedWindow>& window) {
  Run& run = runs_.at(session);
  ++run.report.windows;
  for (const auto& [process, pid] : run.embedded) {
    if (window && std::ranges::count(window->pids, pid) != 0) run.report.overlaps[process] = pid;
  }
  const link::UploadId id{.epoch = options_.epoch, .sequence = ++sequence_};
  const Status stored = window ? spool_.AddWindow(run, id, *window) : window.error();
  NoteSpoolLosses();
  if (stored) return;
  NoteLoss({session, stored.error().message});
  Store(run);
}

void Scheduler::OnEnd(const std::string& session, const Result<RecordingEnd>& end) {
  Run& run = runs_.at(session);
  if (!end) return End(run, RunEnd::kFailed, end.error().message);
  run.report.matched = end->matched;
  RunEnd how = run.stopping.value_or(RunEnd::kInterrupted);
  if (end->reason == RecordingEnd::Reason::kDuration) how = RunEnd::kDuration;
  if (end->reason == RecordingEnd::Reason::kTargetEnded) how = RunEnd::kTargetEnded;
  End(run, how, how == RunEnd::kInterrupted ? "the agent was stopped" : "");
}

void Scheduler::OnReceipt(const link::Receipt& receipt) {
  const std::optional<Spool::Loss> loss = uploader_.OnReceipt(receipt);
  if (!loss) return;
  NoteLoss(*loss);
  if (const auto found = runs_.find(loss->session); found != runs_.end()) Store(found->second);
}

void Scheduler::OnDisconnected() {
  reconciled_ = false;
  uploader_.Reset();
  for (auto& [session, run] : runs_) run.reported.reset();
}

void Scheduler::Shutdown() {
  shutting_down_ = true;
  for (auto& [session, run] : runs_) Stop(run, RunEnd::kInterrupted);
}

void Scheduler::NoteLoss(const Spool::Loss& loss) {
  if (loss.session.empty()) {
    Log(LogLevel::kError, "{}", loss.reason);
    notices_ = {loss.reason};
  } else {
    Log(LogLevel::kWarning, "session {}: lost a window: {}", loss.session, loss.reason);
  }
  for (auto& [session, run] : runs_) {
    if (loss.session.empty() || loss.session == session) run.report.loss = loss.reason;
  }
}

void Scheduler::NoteSpoolLosses() {
  for (const Spool::Loss& loss : spool_.TakeLosses()) NoteLoss(loss);
}

std::optional<BootTime> Scheduler::Advance(BootTime now) {
  std::erase_if(runs_,
                [](const auto& run) { return !run.second.wanted && !run.second.recording(); });
  const std::optional<link::Chunk> chunk = reconciled_ ? uploader_.Next(now) : std::nullopt;
  NoteSpoolLosses();
  std::optional<BootTime> next = uploader_.deadline();
  for (auto& [session, run] : runs_) {
    if (run.recording()) {
      if (!run.deadline) run.deadline = now + run.order.duration + kGrace;
      if (now >= *run.deadline) Stop(run, RunEnd::kDuration);
      if (!run.stopping && (!next || run.deadline < next)) next = run.deadline;
    }
    if (reconciled_ && run.wanted) Report(run);
  }
  if (chunk) effects_.Send(*chunk);
  return next;
}

void Scheduler::Report(Run& run) {
  if (run.reported && run.reported->phase == RunPhase::kFinished) return;
  link::RunReport report = run.report;
  if (!run.recording()) {
    report.phase = uploader_.IsSettled(report.session) ? RunPhase::kFinished : RunPhase::kUploading;
  }
  if (report == run.reported) return;
  effects_.Send(report);
  run.reported = std::move(report);
}

int64_t Scheduler::Recordings() const {
  return std::ranges::count_if(runs_, [](const auto& run) { return run.second.recording(); });
}

}  // namespace sonde
