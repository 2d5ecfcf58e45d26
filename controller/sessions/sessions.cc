#include "controller/sessions/sessions.h"

#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "controller/fleet/agents.h"
#include "controller/sessions/overlap.h"
#include "controller/sessions/request.h"
#include "controller/sessions/state.h"
#include "controller/store/fleet_store.h"

namespace sonde {
namespace {

constexpr Duration kEmbeddedAgentsKept = std::chrono::hours(1);

Result<Session> Repeat(Session earlier, const SessionRequest& request) {
  if (earlier.record.request == request) return earlier;
  return Fail(ErrorKind::kConflict,
              "this Idempotency-Key was used for a different request, which made session {}; "
              "use a new key",
              earlier.record.id);
}

// Fills one message, oldest run first. The others get their turn as those finish.
link::Wanted WantedOf(const std::vector<SessionRun>& runs) {
  constexpr size_t kBytesPerOrder = 256;  // Ample, beside its texts.
  constexpr size_t kBytesPerText = 16;
  link::Wanted wanted;
  size_t size = 0;
  for (const auto& [session, run] : runs) {
    size += kBytesPerOrder + session.request.target_value.size() + session.request.event.size();
    for (const std::string& process : run.embedded_peers) size += kBytesPerText + process.size();
    if (size > link::kMaxMessageBytes) break;
    wanted.runs.push_back(OrderOf(session, run.progress));
    wanted.runs.back().embedded = run.embedded_peers;
  }
  return wanted;
}

}  // namespace

Result<Session> Sessions::Start(const SessionRequest& request, const std::string& token_id,
                                const std::optional<std::string>& key, WallTime now) {
  SONDE_TRY(CheckRequest(request));
  if (key) {
    SONDE_ASSIGN(auto earlier, store_.sessions().FindSessionByKey(token_id, *key));
    if (earlier) return Repeat(*std::move(earlier), request);
  }
  Session session{{.id = ToHex(RandomBytes(8)),
                   .request = request,
                   .created = now,
                   .created_by = token_id,
                   .idempotency_key = key}};
  SONDE_ASSIGN(const auto agents, ChooseAgents(request));
  SONDE_ASSIGN(session.runs, PlanRuns(request, agents));
  SONDE_ASSIGN(const bool added, store_.sessions().AddSession(session));
  // A request with the same key came in between, and is found this time.
  if (!added) return Start(request, token_id, key, now);

  Log(LogLevel::kInfo, "session {} starts on {} agents, for token {}", session.record.id,
      agents.size(), token_id);
  for (const AgentRecord& agent : agents) Tell(agent.id);
  return Find(session.record.id);
}

Result<Session> Sessions::Find(std::string_view id) {
  SONDE_ASSIGN(auto session, store_.sessions().FindSession(id));
  if (!session) return Fail(ErrorKind::kNotFound, "there is no session {}", Quote(id));
  return *std::move(session);
}

Result<Session> Sessions::Cancel(std::string_view id, WallTime now) {
  SONDE_TRY(store_.sessions().CancelSession(id));
  SONDE_ASSIGN(const Session session, Find(id));
  for (const RunRecord& run : session.runs) {
    if (HasEnded(run.progress.state)) continue;
    Tell(run.agent_id);
    SONDE_TRY(PassTime(session.record, run, now));
  }
  return Find(id);
}

Status Sessions::OnReport(const std::string& agent_id, const link::RunReport& report,
                          WallTime now) {
  bool finished_now = false;
  SONDE_TRY(
      store_.sessions().ChangeRun(report.session, agent_id, [&](const auto&, const RunRecord& run) {
        RunProgress next = AfterReport(run.progress, report, now);
        finished_now = next.finished && !run.progress.finished;
        return next;
      }));
  if (finished_now) Tell(agent_id);
  return {};
}

Status Sessions::PassTime(WallTime now) {
  SONDE_ASSIGN(const auto runs, store_.sessions().ListRunsUnderWay());
  for (const auto& [session, run] : runs) SONDE_TRY(PassTime(session, run, now));
  return store_.fleet().PurgeEmbeddedAgents(now - kEmbeddedAgentsKept);
}

Status Sessions::PassTime(const SessionRecord& session, const RunRecord& run, WallTime now) {
  if (AfterTime(session, run, now) == run.progress) return {};
  // Decided again inside the transaction, as the agent may have spoken since.
  SONDE_TRY(store_.sessions().ChangeRun(
      session.id, run.agent_id, [&](const SessionRecord& latest, const RunRecord& latest_run) {
        return AfterTime(latest, latest_run, now);
      }));
  Tell(run.agent_id);
  return {};
}

void Sessions::Tell(const std::string& agent_id) {
  const auto connection = registry_.Find(agent_id);
  if (!connection) return;
  const Status sent = connection->SendWanted([&]() -> Result<link::Wanted> {
    SONDE_ASSIGN(const auto runs, store_.sessions().ListUnfinishedRuns(agent_id));
    return WantedOf(runs);
  });
  if (sent) return;
  Log(LogLevel::kError, "cannot send agent {} its runs: {}", agent_id, sent.error().message);
  connection->Close();  // It is told when it reconnects.
}

Result<std::vector<AgentRecord>> Sessions::ChooseAgents(const SessionRequest& request) {
  const std::string text = request.agents.value_or("*");
  SONDE_ASSIGN(const Selector selector, Selector::Parse(text).Within("\"agents\""));
  SONDE_ASSIGN(auto agents, SelectAgents(store_, selector));
  if (agents.empty()) {
    if (!request.agents)
      return Fail(ErrorKind::kConflict, "no agent has joined; start sonde-agent");
    return Fail(ErrorKind::kConflict, "no agent matches {}; `sonde agents` lists them",
                Quote(text));
  }
  if (agents.size() > 1 && !request.agents) {
    return Fail(ErrorKind::kInvalid,
                "there are {} agents, so \"agents\" (--agents) has to say which; \"*\" means all",
                agents.size());
  }
  if (agents.size() > 1 && request.target == "pid") {
    return Fail(ErrorKind::kInvalid, "a pid needs exactly one agent, but {} matches {}",
                Quote(text), agents.size());
  }
  return agents;
}

}  // namespace sonde
