// The routes of schedules and triggers, which differ only in their requests.
#include "controller/api/idempotency.h"
#include "controller/api/json_reading.h"
#include "controller/api/json_writing.h"
#include "controller/api/paging.h"
#include "controller/api/plan_json.h"
#include "controller/api/plan_request.h"
#include "controller/api/routes.h"
#include "controller/plans/plans.h"
#include "controller/sessions/sessions.h"

namespace sonde {
namespace {

constexpr int64_t kLatestSessions = 10;

// A route only refers to its texts, so each is spelled out.
struct Kind {
  std::string_view name;
  std::string_view all, one, pause, resume;            // Paths.
  std::string_view created, deleted, paused, resumed;  // Actions in the audit log.
};

constexpr Kind kSchedules = {"schedule",
                             "/api/v1/schedules",
                             "/api/v1/schedules/{id}",
                             "/api/v1/schedules/{id}/pause",
                             "/api/v1/schedules/{id}/resume",
                             "schedule.create",
                             "schedule.delete",
                             "schedule.pause",
                             "schedule.resume"};
constexpr Kind kTriggers = {"trigger",
                            "/api/v1/triggers",
                            "/api/v1/triggers/{id}",
                            "/api/v1/triggers/{id}/pause",
                            "/api/v1/triggers/{id}/resume",
                            "trigger.create",
                            "trigger.delete",
                            "trigger.pause",
                            "trigger.resume"};

Plans PlansOf(const Call& call) {
  return {call.services.store, [&call](const std::string& id) { call.services.sessions.Tell(id); }};
}

Status AnswerPlan(const Call& call, int status, const PlanRecord& record, HttpFields headers = {}) {
  SONDE_ASSIGN(const auto coverages, PlansOf(call).Cover({record}));
  SONDE_ASSIGN(const auto sessions, call.services.store.sessions().ListSessions(
                                        {.plan = record.plan.id}, INT64_MAX, kLatestSessions));
  return call.Answer(status, JsonLine(PlanDetailJson(record, coverages.front(), sessions)),
                     std::move(headers));
}

template <const Kind& kind>
Status PostPlan(const Call& call) {
  SONDE_ASSIGN(PlanRecord request, ParsePlanRequest(kind.name, call.request.body));
  SONDE_ASSIGN(request.idempotency_key, IdempotencyKeyOf(call));
  request.created = call.services.now();
  request.created_by = call.caller.token_id;
  SONDE_ASSIGN(const PlanRecord record, PlansOf(call).Create(request));
  return AnswerPlan(call, 201, record,
                    {{"Location", fmt::format("{}s/{}", kind.name, record.plan.id)}});
}

template <const Kind& kind>
Status GetPlans(const Call& call) {
  SONDE_ASSIGN(const Page page, PageOf(call));
  SONDE_ASSIGN(auto records, call.services.store.plans().List(
                                 kind.name, page.cursor.value_or(INT64_MAX), page.limit + 1));
  const auto next = page.Trim<PlanRecord>(records, [](const auto& last) { return last.position; });
  SONDE_ASSIGN(const auto coverages, PlansOf(call).Cover(records));
  boost::json::object document;
  boost::json::array& items = document[fmt::format("{}s", kind.name)].emplace_array();
  for (size_t i = 0; i < records.size(); ++i) items.push_back(PlanJson(records[i], coverages[i]));
  document["next"] = CursorJson(next);
  return call.Answer(200, JsonLine(document));
}

template <const Kind& kind>
Status GetPlan(const Call& call) {
  SONDE_ASSIGN(const PlanRecord record, PlansOf(call).Find(kind.name, call.id));
  return AnswerPlan(call, 200, record);
}

template <const Kind& kind, PlanStanding standing>
Status ChangePlan(const Call& call) {
  SONDE_TRY(ParseEmptyRequest(call.request.body));
  SONDE_ASSIGN(const PlanRecord record, PlansOf(call).Change(kind.name, call.id, standing));
  return AnswerPlan(call, 200, record);
}

template <const Kind& kind>
std::vector<Route> RoutesOf() {
  return {
      {.method = "GET",
       .path = kind.all,
       .role = Role::kViewer,
       .handle = GetPlans<kind>,
       .success = 200,
       .summary = "Lists the plans of this kind that are not deleted",
       .query = Paged()},
      {.method = "POST",
       .path = kind.all,
       .role = Role::kOperator,
       .handle = PostPlan<kind>,
       .success = 201,
       .summary = "Creates a plan, by which agents start runs of their own",
       .body = PlanFields(kind.name),
       .audit = kind.created},
      {.method = "GET",
       .path = kind.one,
       .role = Role::kViewer,
       .handle = GetPlan<kind>,
       .success = 200,
       .summary = "Shows a plan, the agents that cannot run it, and its latest sessions"},
      {.method = "DELETE",
       .path = kind.one,
       .role = Role::kOperator,
       .handle = ChangePlan<kind, PlanStanding::kDeleted>,
       .success = 200,
       .summary = "Ends a plan, keeping its sessions",
       .audit = kind.deleted},
      {.method = "POST",
       .path = kind.pause,
       .role = Role::kOperator,
       .handle = ChangePlan<kind, PlanStanding::kPaused>,
       .success = 200,
       .summary = "Takes a plan from its agents for now",
       .audit = kind.paused},
      {.method = "POST",
       .path = kind.resume,
       .role = Role::kOperator,
       .handle = ChangePlan<kind, PlanStanding::kActive>,
       .success = 200,
       .summary = "Gives a paused plan back to its agents",
       .audit = kind.resumed},
  };
}

}  // namespace

std::vector<Route> PlanRoutes() {
  std::vector<Route> routes = RoutesOf<kSchedules>();
  for (Route& route : RoutesOf<kTriggers>()) routes.push_back(std::move(route));
  return routes;
}

}  // namespace sonde
