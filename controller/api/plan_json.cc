#include "controller/api/plan_json.h"

#include "controller/api/json_writing.h"
#include "controller/api/session_json.h"
#include "controller/sessions/request.h"
#include "controller/sessions/state.h"
#include "schema/plan_rules.h"

namespace sonde {
namespace {

namespace json = boost::json;

void AddWhen(const link::Plan& plan, json::object& document) {
  if (plan.condition.empty()) {
    document["every"] = FormatDuration(plan.every);
    document["jitter"] = FormatDuration(plan.jitter);
    return;
  }
  if (plan.condition == "sdk") {
    document["sdk"] = plan.name;
  } else {
    document[plan.condition + "_above"] = FormatThreshold(plan.condition, plan.threshold);
    document["for"] = FormatDuration(plan.sustained);
  }
  document["cooldown"] = FormatDuration(plan.cooldown);
  document["look_back"] = FormatDuration(plan.look_back);
  document["look_back_hz"] = plan.look_back_hz;
}

std::vector<std::string> NotesOf(const PlanRecord& record, const Coverage& coverage) {
  std::vector<std::string> notes;
  if (record.standing == PlanStanding::kActive && coverage.matched == 0) {
    notes.emplace_back("no agent matches now; those that do will get it when they connect");
  }
  if (coverage.shared > 0) {
    notes.push_back(fmt::format(
        "it goes both to SDK agents ({}) and to their hosts' daemons, so a process can be in the "
        "sessions of both; to record it once, select only one of them",
        coverage.shared));
  }
  return notes;
}

json::object SummaryOf(const Session& session) {
  const Verdict verdict = Judge(session);
  return {{"id", session.record.id},
          {"created", FormatTime(session.record.created)},
          {"agent", session.runs.empty() ? "" : session.runs.front().agent_name},
          {"cause", session.record.origin.cause},
          {"state", verdict.state},
          {"ended", verdict.ended},
          {"complete", verdict.complete},
          {"failed", verdict.failed},
          {"reason", verdict.reason}};
}

}  // namespace

json::object PlanJson(const PlanRecord& record, const Coverage& coverage) {
  json::object document = {{"id", record.plan.id},
                           {"name", record.plan.name},
                           {"state", NameOf(record.standing)},
                           {"created", FormatTime(record.created)},
                           {"created_by", record.created_by},
                           {"agents", record.agents}};
  AddWhen(record.plan, document);
  for (const auto& member : RecordingJson(RequestOf(record.plan.run))) {
    document[member.key()] = member.value();
  }
  document["coverage"] = {{"matched", coverage.matched},
                          {"holding", coverage.holding},
                          {"waiting", coverage.waiting},
                          {"unable", coverage.unable},
                          {"lingering", coverage.lingering}};
  document["fired"] = coverage.fired;
  document["missed"] = coverage.missed;
  document["notes"] = ArrayOf(NotesOf(record, coverage));
  return document;
}

json::object PlanDetailJson(const PlanRecord& record, const Coverage& coverage,
                            std::span<const Session> sessions) {
  json::object document = PlanJson(record, coverage);
  json::array& problems = document["problems"].emplace_array();
  for (const auto& [id, name, reason] : coverage.problems) {
    problems.push_back({{"agent", name}, {"agent_id", id}, {"reason", reason}});
  }
  json::array& latest = document["sessions"].emplace_array();
  for (const Session& session : sessions) latest.push_back(SummaryOf(session));
  return document;
}

}  // namespace sonde
