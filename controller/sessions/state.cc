#include "controller/sessions/state.h"

#include <algorithm>

#include "base/text.h"
#include "controller/sessions/overlap.h"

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

RunProgress FirstProgress(const SessionRequest& request, const Presence& agent) {
  if (agent.online || request.expires) return {};
  return {.state = RunState::kSkipped, .reason = "the agent was offline", .finished = true};
}

RunProgress AfterReport(RunProgress run, const link::RunReport& report, WallTime now) {
  if (run.finished) return run;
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
  run = Conclude(std::move(run), report);
  if (const int64_t lost = WindowsLost(run); lost > 0) {
    run.reason +=
        fmt::format("{}{} of {} windows were lost{}{}", run.reason.empty() ? "" : "; ", lost,
                    run.windows_recorded, report.loss.empty() ? "" : ": ", Bounded(report.loss));
  }
  return run;
}

RunProgress AfterWindow(RunProgress run, WallTime now) {
  run.started = run.started.value_or(now);
  if (run.state == RunState::kPending) run.state = RunState::kRunning;
  ++run.windows_committed;
  run.windows_recorded = std::max(run.windows_recorded, run.windows_committed);
  return run;
}

RunProgress AfterTime(const SessionRecord& session, const RunRecord& run, WallTime now) {
  const RunProgress& progress = run.progress;
  const bool online = run.presence.online;
  if (HasEnded(progress.state)) return progress;
  if (session.cancelled && !online) {
    return Ended(progress, RunState::kCancelled,
                 "the session was cancelled while the agent was offline");
  }
  const Duration patience = run.embedded ? kEmbeddedPatience : kPatience;
  const WallTime expiry = session.created + session.request.expires.value_or(patience);
  if (!progress.started) {
    // One that is online has the order, and is given time to answer.
    const WallTime answer_by = std::max(session.created, run.presence.since) + kPatience;
    if (now < expiry || (online && now < answer_by)) return progress;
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
  const SessionRequest& request = session.request;
  return {.session = session.id,
          .target = request.target,
          .target_value = request.target_value,
          .kind = request.kind,
          .event = request.event,
          .sampler = request.sampler,
          .stacks = request.stacks,
          .hz = static_cast<uint32_t>(request.hz),
          .duration = request.duration,
          .upload_nodes = static_cast<uint32_t>(request.upload_nodes),
          .cancelled = session.cancelled || HasEnded(run.state),
          .started = run.started.has_value()};
}

int64_t WindowsLost(const RunProgress& run) {
  return run.finished ? run.windows_recorded - run.windows_committed : 0;
}

bool IsWhole(const RunRecord& run) {
  return run.progress.state == RunState::kDone && WindowsLost(run.progress) == 0;
}

std::string ExplainRun(const RunRecord& run) {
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

  verdict.failed = verdict.ended && std::none_of(runs.begin(), runs.end(), HasResult);
  verdict.reason = Shortfall(session);
  if (verdict.failed && verdict.reason.empty()) {
    verdict.reason = std::string(kNoProcess) + " on any agent";
  }
  verdict.complete = verdict.reason.empty();
  return verdict;
}

}  // namespace sonde
