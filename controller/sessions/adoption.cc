#include "controller/sessions/adoption.h"

#include <algorithm>

#include "base/text.h"
#include "controller/auth/audit.h"
#include "controller/plans/coverage.h"
#include "controller/sessions/boot_guess.h"
#include "controller/sessions/overlap.h"
#include "controller/sessions/request.h"
#include "controller/sessions/uploads.h"
#include "controller/store/maintenance_store.h"
#include "controller/store/plan_store.h"
#include "schema/plan_rules.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxIdSize = 64;
constexpr size_t kMaxNameSize = 255;
constexpr size_t kMaxCauseSize = 1024;

// Ids end up in paths, headers and file names.
bool IsSessionId(std::string_view id) {
  constexpr std::string_view kLetters =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_";
  return !id.empty() && id.size() <= kMaxIdSize &&
         id.find_first_not_of(kLetters) == std::string_view::npos;
}

Result<SessionRecord> Describe(const std::string& id, const link::Origin& origin) {
  if (!IsSessionId(id)) {
    return Fail("a session's id is from 1 to {} letters, digits, - and _", kMaxIdSize);
  }
  const bool planned = origin.kind == "schedule" || origin.kind == "trigger";
  if (!planned && !origin.kind.empty())
    return Fail("there is no kind of plan {}", Quote(origin.kind));
  SessionRecord session{.id = id,
                        .request = RequestOf(origin.order),
                        .agents_matched = 1,
                        .origin = {.kind = std::string(kRecovered)}};
  SONDE_TRY(CheckRequest(session.request));
  if (planned) {
    session.origin = {.kind = origin.kind,
                      .name = ToValidUtf8(ClipUtf8(origin.plan_name, kMaxNameSize)),
                      .cause = ToValidUtf8(ClipUtf8(origin.cause, kMaxCauseSize))};
  }
  return session;
}

Status Place(Store& store, const AgentRecord& agent, const link::Origin& origin, WallTime now,
             SessionRecord& session) {
  SONDE_ASSIGN(auto booted, store.fleet().FindBoot(agent.id, origin.boot_id));
  session.origin.estimated = !booted;
  if (!booted) {
    // A connected agent's unknown boots came before its present one.
    SONDE_ASSIGN(const auto present, store.fleet().FindBoot(agent.id, agent.facts.boot_id));
    SONDE_ASSIGN(booted, GuessBoot(store.fleet(), agent, origin,
                                   agent.presence.online ? present.value_or(now) : now));
  }
  session.created = std::min(*booted + SinceBoot(origin.at), now);
  session.origin.boot_id = BootKey(origin.boot_id);
  session.origin.booted = session.created - SinceBoot(origin.at);
  return {};
}

// Whether the plan could have made the agent record this.
bool IsRunOf(const PlanRecord& plan, const AgentRecord& agent, const SessionRecord& session) {
  const Result<Selector> selector = Selector::Parse(plan.agents);
  link::RunOrder order = plan.plan.run;
  // A trigger records just the process that fired it.
  if (!plan.plan.condition.empty() && order.target != "pid" && session.request.target == "pid") {
    order.target = "pid";
    order.target_value = session.request.target_value;
  }
  return selector && Chooses(plan, *selector, agent) &&
         KindOfPlan(plan.plan) == session.origin.kind && RequestOf(order) == session.request;
}

Status Audit(CredentialStore& credentials, const SessionRun& adopted, WallTime now) {
  const auto& [session, run] = adopted;
  SONDE_ASSIGN(const auto token, credentials.FindTokenById(session.created_by));
  AuditEntry entry =
      EntryOf({.token_id = session.created_by, .token_name = token ? token->name : ""},
              "session.adopt", session.id,
              fmt::format("agent_id={} origin={} plan={} kind={} target={} {}", run.agent_id,
                          session.origin.kind, ForAudit(session.origin.name),
                          ForAudit(session.request.kind), session.request.target,
                          ForAudit(session.request.target_value)),
              now);
  entry.status = 201;
  SONDE_TRY(credentials.audit().Add(entry));
  return {};
}

}  // namespace

Result<std::string> Adopt(Store& store, const std::string& agent_id, const std::string& session,
                          const link::Origin& origin, WallTime now) {
  SONDE_ASSIGN(const auto known, store.sessions().FindRun(session, agent_id));
  if (known) return "";
  Result<SessionRecord> record = Describe(session, origin);
  if (!record) return record.error().message;
  SONDE_ASSIGN(const auto agent, store.fleet().FindAgent(agent_id));
  if (!agent) return "the agent has been removed";
  SONDE_ASSIGN(const bool deleted, store.sessions().WasSessionDeleted(session));
  if (deleted) return "the controller has deleted that session";
  SONDE_ASSIGN(const int64_t lately, store.sessions().CountAdoptedRuns(agent_id, now - 1h));
  if (lately >= kMaxAdoptionsPerHour) {
    return Fail(ErrorKind::kLimit,
                "an agent can make at most {} sessions in an hour; nothing is lost, so try again "
                "in an hour",
                kMaxAdoptionsPerHour);
  }
  SONDE_TRY(Place(store, *agent, origin, now, *record));
  // It may be a deleted session whose id is forgotten. A guess is no ground to refuse data for
  // good.
  SONDE_ASSIGN(const auto horizon, store.maintenance().ForgottenHorizon());
  if (horizon && !record->origin.estimated && record->created <= *horizon) {
    return fmt::format("the controller no longer keeps sessions from before {}",
                       FormatTime(*horizon));
  }
  if (record->origin.kind != kRecovered && !origin.plan.empty()) {
    // A plan that we never had, as after a restore, or that does not fit, is not named. Its data is
    // still taken.
    SONDE_ASSIGN(const auto plan, store.plans().Find(origin.plan));
    if (plan && IsRunOf(*plan, *agent, *record)) {
      record->origin.plan = origin.plan;
      record->origin.name = plan->plan.name;
      record->created_by = plan->created_by;
    }
  }

  const SessionRun adopted{
      *record, RunOf(*agent, {.state = RunState::kRunning, .started = record->created})};
  const auto may_join = [&](const SessionRecord& other) {
    return other.origin.kind == kRecovered && record->origin.kind == kRecovered &&
           other.request == record->request;
  };
  bool added = false;
  SONDE_TRY(store.credentials().Transact([&]() -> Status {
    SONDE_ASSIGN(added, store.sessions().AdoptRun(adopted, now, may_join));
    return added ? Audit(store.credentials(), adopted, now) : Status();
  }));
  return added ? "" : "the agent has no run in that session";
}

}  // namespace sonde
