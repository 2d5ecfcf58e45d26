#include "controller/sessions/state.h"

#include <algorithm>

#include "base/text.h"
#include "controller/sessions/overlap.h"
#include "controller/sessions/request.h"

namespace sonde {
namespace {

constexpr size_t kMaxReasonSize = 2048;
constexpr size_t kMaxSamplerSize = 64;
constexpr std::string_view kNoProcess = "no process matched the target";

std::string Bounded(std::string_view text, size_t limit = kMaxReasonSize) {
  return ToValidUtf8(ClipUtf8(text, limit));
}

RunProgress Ended(RunProgress run, RunState state, std::string reason) {
  run.state = state;
  run.reason = std::move(reason);
  return run;
}

RunProgress Skipped() {
  return {.state = RunState::kSkipped, .reason = "the agent was offline", .finished = true};
}

RunProgress Conclude(RunProgress run, const link::RunReport& report) {
  switch (report.end) {
    case link::RunEnd::kDuration:
    case link::RunEnd::kTargetEnded:
      run.matched = report.matched;
      return Ended(std::move(run), RunState::kDone, std::string(report.matched ? "" : kNoProcess));
    case link::RunEnd::kCancelled:
      // An expired run is called off in the same way as a cancelled one.
      if (run.state == RunState::kExpired) return run;
      return Ended(std::move(run), RunState::kCancelled, "the session was cancelled");
    default:
      return Ended(std::move(run), RunState::kFailed,
                   report.reason.empty() ? "the agent gave no reason" : Bounded(report.reason));
  }
}

bool IsDelayed(const SessionRequest& request) { return request.start_at || request.start_in; }

std::string LossText(const RunProgress& run) {
  return fmt::format("{} of {} windows were lost", WindowsLost(run), run.windows_recorded);
}

// Whether the report is from a start of the agent that does not have the run as we know it.
bool IsStranger(const RunProgress& run, const link::RunReport& report) {
  if (!run.epoch) return false;
  if (report.epoch != 0) return static_cast<int64_t>(report.epoch) != *run.epoch;
  // An earlier release names no epoch.
  return report.windows == 0 && report.end == link::RunEnd::kFailed;
}

RunProgress Disowned(RunProgress run, const link::RunReport& report) {
  if (run.finished || report.phase != link::RunPhase::kFinished) return run;
  run.finished = run.disowned = true;
  if (report.epoch == 0) return Conclude(std::move(run), report);
  return Ended(std::move(run), RunState::kFailed,
               "another copy of the agent's data folder took over from the one that recorded it");
}

// An idle process gives a result without samples, and a target that matched nothing gives none.
bool HasResult(const RunRecord& run) {
  return run.progress.matched.value_or(true) &&
         (run.progress.windows_committed > 0 || IsWhole(run));
}

std::string Shortfall(const Session& session) {
  const std::vector<RunRecord>& runs = session.runs;
  const std::vector<RunShare> shares = ShareOut(session);
  const auto falls_short = [&](const RunRecord& run) {
    return !IsWhole(run) && !shares[&run - runs.data()].excused;
  };
  const auto first = std::find_if(runs.begin(), runs.end(), falls_short);
  if (first == runs.end()) return "";
  const std::string why = ExplainRun(*first);
  std::string text = fmt::format("the run on {} {} {}{}{}", first->agent_name,
                                 first->progress.state == RunState::kFailed ? "has" : "is",
                                 NameOf(first->progress.state), why.empty() ? "" : ": ", why);
  const auto more = std::count_if(first + 1, runs.end(), falls_short);
  if (more > 0) text += fmt::format(" (and {} more of the {} fall short)", more, runs.size());
  return text;
}

}  // namespace

WallTime StartOf(const SessionRecord& session) {
  const SessionRequest& request = session.request;
  return std::max(session.created, request.start_at.value_or(
                                       session.created + request.start_in.value_or(Duration(0))));
}

RunProgress FirstProgress(const SessionRequest& request, const Presence& agent) {
  if (agent.online || request.expires || IsDelayed(request)) return {};
  return Skipped();
}

RunProgress AfterReport(RunProgress run, const link::RunReport& report, WallTime now) {
  if (IsStranger(run, report)) return Disowned(std::move(run), report);
  if (run.finished && !(run.disowned && report.epoch != 0)) return run;
  if (report.epoch != 0) run.epoch = static_cast<int64_t>(report.epoch);
  run.started = run.started.value_or(now);
  run.sampler = Bounded(report.sampler, kMaxSamplerSize);
  run.windows_recorded = std::max<int64_t>(run.windows_recorded, report.windows);
  for (const auto& [process, pid] : report.overlaps) {
    if (run.overlaps.size() < kMaxEmbeddedPeers)
      run.overlaps[Bounded(process)] = std::to_string(pid);
  }
  if (report.phase != link::RunPhase::kFinished) {
    const bool recording = report.phase == link::RunPhase::kRecording;
    if (!HasEnded(run.state)) run.state = recording ? RunState::kRunning : RunState::kUploading;
    return run;
  }
  run.finished = true;
  run.disowned = false;
  run = Conclude(std::move(run), report);
  if (WindowsLost(run) > 0) {
    run.reason += fmt::format("{}{}{}{}", run.reason.empty() ? "" : "; ", LossText(run),
                              report.loss.empty() ? "" : ": ", Bounded(report.loss));
  }
  return run;
}

std::string_view WindowRefusal(const RunProgress& run, int64_t epoch) {
  if (run.epoch && *run.epoch != epoch) return "another start of the agent recorded its run";
  if (run.finished && !run.disowned && WindowsLost(run) == 0) return "its run is over";
  return "";
}

RunProgress AfterWindow(RunProgress run, WallTime now) {
  run.started = run.started.value_or(now);
  if (run.state == RunState::kPending) run.state = RunState::kRunning;
  const std::string loss = LossText(run);
  const size_t loss_at = run.finished ? run.reason.find(loss) : std::string::npos;
  ++run.windows_committed;
  run.windows_recorded = std::max(run.windows_recorded, run.windows_committed);
  if (loss_at == std::string::npos) return run;
  // It was counted as lost, as when it is sent again to a controller restored from a backup.
  if (WindowsLost(run) > 0) {
    run.reason.replace(loss_at, loss.size(), LossText(run));
  } else {
    run.reason.resize(loss_at - std::min(loss_at, std::string_view("; ").size()));
  }
  return run;
}

RunProgress AfterTime(const SessionRecord& session, const RunRecord& run, WallTime now) {
  const RunProgress& progress = run.progress;
  const bool online = run.presence.online;
  if (HasEnded(progress.state)) return progress;
  if (run.revoked) return Ended(progress, RunState::kFailed, "the agent was revoked or removed");
  if (session.cancelled && !online) {
    return Ended(progress, RunState::kCancelled,
                 "the session was cancelled while the agent was offline");
  }
  const Duration patience = run.embedded ? kEmbeddedPatience : kPatience;
  const WallTime start = StartOf(session);
  const WallTime expiry = start + session.request.expires.value_or(patience);
  if (!progress.started) {
    // One that has been online since may have the order, and keeps the time by itself.
    const bool untold = !online && run.presence.since < session.created;
    if (untold && IsDelayed(session.request) && !session.request.expires && now >= start)
      return Skipped();
    // One that is online has the order, and is given time to answer.
    const WallTime answer_by = std::max(start, run.presence.since) + kPatience;
    if (now < expiry || (online && now < answer_by)) return progress;
    // Having the order, it may be recording without a link.
    if (!online && !untold && IsDelayed(session.request) &&
        now < start + session.request.duration + patience)
      return progress;
    return Ended(progress, RunState::kExpired,
                 online ? "the agent did not start the run"
                        : "the agent stayed offline until the session expired");
  }
  const WallTime due = std::max(*progress.started + session.request.duration, run.presence.since);
  if (online || now < std::max(expiry, due + patience)) return progress;
  return Ended(progress, RunState::kExpired,
               fmt::format("the agent went offline at {}; what it recorded is added if it returns",
                           FormatTime(run.presence.since)));
}

link::RunOrder OrderOf(const SessionRecord& session, const RunProgress& run) {
  link::RunOrder order = OrderOf(session.request);
  order.session = session.id;
  order.cancelled = session.cancelled || HasEnded(run.state);
  order.started = run.started.has_value();
  return order;
}

int64_t WindowsLost(const RunProgress& run) {
  return run.finished ? run.windows_recorded - run.windows_committed : 0;
}

bool IsWhole(const RunRecord& run) {
  return run.progress.state == RunState::kDone && WindowsLost(run.progress) == 0;
}

bool IsAnswered(const RunRecord& run) { return run.progress.started.has_value(); }

std::string ExplainRun(const RunRecord& run) {
  if (run.progress.state == RunState::kDone && run.progress.reason.empty() &&
      !run.progress.sampled) {
    return "no samples: the target was idle while it was recorded";
  }
  if (HasEnded(run.progress.state) || run.presence.online) return run.progress.reason;
  return "waiting for the agent, which has been offline since " + FormatTime(run.presence.since);
}

Verdict Judge(const Session& session) {
  const std::vector<RunRecord>& runs = session.runs;
  Verdict verdict;
  verdict.ended = std::all_of(runs.begin(), runs.end(),
                              [](const RunRecord& run) { return HasEnded(run.progress.state); });
  const bool started = std::any_of(runs.begin(), runs.end(), [](const RunRecord& run) {
    return run.progress.started.has_value();
  });
  verdict.state = started ? "running" : "pending";
  if (verdict.ended) verdict.state = "done";
  if (session.record.cancelled) verdict.state = "cancelled";

  verdict.failed = verdict.ended && session.record.origin.kind != kImported &&
                   std::none_of(runs.begin(), runs.end(), HasResult);
  verdict.reason = Shortfall(session);
  if (verdict.failed && verdict.reason.empty()) {
    verdict.reason = std::string(kNoProcess) + " on any agent";
  }
  verdict.complete = verdict.reason.empty();
  return verdict;
}

}  // namespace sonde
