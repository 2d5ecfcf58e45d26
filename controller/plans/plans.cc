#include "controller/plans/plans.h"

#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "controller/fleet/agents.h"
#include "controller/store/store.h"
#include "schema/plan_rules.h"

namespace sonde {
namespace {

constexpr size_t kMaxSelectorSize = 4096;

link::Plan WithId(link::Plan plan, const std::string& id) {
  plan.id = id;
  if (plan.name.empty() && plan.condition != "sdk") plan.name = id;
  return plan;
}

Result<PlanRecord> Repeat(PlanRecord earlier, const PlanRecord& request) {
  if (earlier.agents == request.agents && earlier.plan == WithId(request.plan, earlier.plan.id)) {
    return earlier;
  }
  return Fail(ErrorKind::kConflict,
              "this Idempotency-Key was used for a different request, which made {} {}; "
              "use a new key",
              KindOfPlan(earlier.plan), earlier.plan.id);
}

}  // namespace

Result<PlanRecord> Plans::Create(const PlanRecord& request) {
  PlanRecord record = request;
  record.plan = WithId(request.plan, ToHex(RandomBytes(8)));
  SONDE_TRY(CheckPlan(record.plan));
  if (record.agents.size() > kMaxSelectorSize) {
    return Fail(ErrorKind::kInvalid, "\"agents\" can have at most {} bytes", kMaxSelectorSize);
  }
  if (record.idempotency_key) {
    SONDE_ASSIGN(auto earlier,
                 store_.plans().FindByKey(record.created_by, *record.idempotency_key));
    if (earlier) return Repeat(*std::move(earlier), request);
  }
  SONDE_ASSIGN(const auto matching, AgentsOf(record));
  if (record.plan.run.target == "pid") {
    if (matching.size() != 1) {
      return Fail(ErrorKind::kInvalid, "a pid needs exactly one agent, but {} matches {}",
                  Quote(record.agents), matching.size());
    }
    record.only_agent = matching.front().id;
  }
  SONDE_ASSIGN(const bool added, store_.plans().Add(record, kMaxPlans));
  // A request with the same key came in between, and is found this time.
  if (!added) return Create(request);

  const std::string_view kind = KindOfPlan(record.plan);
  Log(LogLevel::kInfo, "{} {} is made, for token {}", kind, record.plan.id, record.created_by);
  // Chosen again, for one that connected just before the plan was stored.
  SONDE_ASSIGN(const auto agents, AgentsOf(record));
  for (const AgentRecord& agent : agents) tell_(agent.id);
  return Find(kind, record.plan.id);
}

Result<PlanRecord> Plans::Find(std::string_view kind, std::string_view id) {
  SONDE_ASSIGN(auto record, store_.plans().Find(id));
  if (record && KindOfPlan(record->plan) == kind) return *std::move(record);
  return Fail(ErrorKind::kNotFound, "there is no {0} {1}; `sonde {0} list` gives their ids", kind,
              Quote(id));
}

Result<PlanRecord> Plans::Change(std::string_view kind, std::string_view id,
                                 PlanStanding standing) {
  SONDE_TRY(Find(kind, id));
  SONDE_TRY(store_.plans().SetStanding(id, standing));
  SONDE_ASSIGN(PlanRecord record, Find(kind, id));
  if (record.standing == PlanStanding::kDeleted && standing != PlanStanding::kDeleted) {
    return Fail(ErrorKind::kConflict, "{} {} is deleted; create another", kind, id);
  }
  SONDE_ASSIGN(const auto agents, AgentsOf(record));
  for (const AgentRecord& agent : agents) tell_(agent.id);
  return record;
}

Result<std::vector<Coverage>> Plans::Cover(const std::vector<PlanRecord>& plans) {
  SONDE_ASSIGN(const PlanSet set, PlanSet::Load(store_));
  SONDE_ASSIGN(const auto agents, SelectAgents(store_, Selector()));
  return set.Cover(plans, agents);
}

Result<std::vector<AgentRecord>> Plans::AgentsOf(const PlanRecord& record) {
  const std::string text =
      record.only_agent.empty() ? record.agents : "agent_id=" + record.only_agent;
  SONDE_ASSIGN(const Selector selector, Selector::Parse(text).Within("\"agents\""));
  return SelectAgents(store_, selector);
}

}  // namespace sonde
