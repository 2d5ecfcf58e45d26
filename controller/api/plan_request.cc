#include "controller/api/plan_request.h"

#include "controller/api/session_request.h"
#include "controller/sessions/request.h"
#include "schema/plan_rules.h"

namespace sonde {
namespace {

namespace json = boost::json;

Result<Duration> DurationOr(const json::object& object, std::string_view name, Duration otherwise) {
  SONDE_ASSIGN(const auto duration, DurationOf(object, name));
  return duration.value_or(otherwise);
}

Status ReadSchedule(const json::object& object, link::Plan& plan) {
  if (!object.contains("every")) {
    return Fail(ErrorKind::kInvalid, R"(a schedule needs "every", such as "1h")");
  }
  SONDE_ASSIGN(plan.every, DurationOr(object, "every", {}));
  SONDE_ASSIGN(plan.jitter, DurationOr(object, "jitter", {}));
  return {};
}

Status ReadCondition(const json::object& object, link::Plan& plan) {
  if (object.count("cpu_above") + object.count("memory_above") + object.count("sdk") != 1) {
    return Fail(ErrorKind::kInvalid,
                R"(a trigger takes just one of "cpu_above", "memory_above" and "sdk")");
  }
  if (const auto name = TextOf(object, "sdk")) {
    if (!plan.name.empty() && plan.name != *name) {
      return Fail(ErrorKind::kInvalid, R"("sdk" is also the trigger's name, so give no other)");
    }
    plan.condition = "sdk";
    plan.name = *name;
    return {};
  }
  plan.condition = object.contains("cpu_above") ? "cpu" : "memory";
  const std::string field = plan.condition + "_above";
  SONDE_ASSIGN(
      plan.threshold,
      ParseThreshold(plan.condition, TextOf(object, field).value_or("")).Within('"' + field + '"'));
  plan.sustained = kDefaultSustained;
  return {};
}

Status ReadTrigger(const json::object& object, link::Plan& plan) {
  SONDE_TRY(ReadCondition(object, plan));
  SONDE_ASSIGN(plan.sustained, DurationOr(object, "for", plan.sustained));
  SONDE_ASSIGN(plan.cooldown, DurationOr(object, "cooldown", kDefaultCooldown));
  SONDE_ASSIGN(plan.look_back, DurationOr(object, "look_back", {}));
  const int64_t hz =
      IntegerOr(object, "look_back_hz", plan.look_back == Duration(0) ? 0 : kDefaultLookBackHz);
  if (hz < 0 || hz > kMaxLookBackHz) {
    return Fail(ErrorKind::kInvalid, "\"look_back_hz\" must be from 1 to {}, not {}",
                kMaxLookBackHz, hz);
  }
  plan.look_back_hz = static_cast<uint32_t>(hz);
  return {};
}

}  // namespace

std::vector<Parameter> PlanFields(std::string_view kind) {
  const std::vector<Parameter> shared =
      With({{"agents", "string", "A selector, which also covers agents that join later"},
            {"name", "string", "What to call it; its id by default"}},
           RecordingFields());
  if (kind == "schedule") {
    return With(shared, {{"every", "string", "From one run's start to the next"},
                         {"jitter", "string", "Each run starts up to this much late"}});
  }
  return With(shared,
              {{"cpu_above", "string", "Fires above this share of one CPU, such as 80%"},
               {"memory_above", "string", "Fires above this resident size, such as 2GiB"},
               {"sdk", "string", "Fires when the program passes this name to the SDK"},
               {"for", "string", "How long a process has to stay above; 5s by default"},
               {"cooldown", "string", "From one firing to the earliest next; 10m by default"},
               {"look_back", "string", "How much of the time before a firing to include"},
               {"look_back_hz", "integer", "The rate of the look-back; 19 by default"}});
}

Result<PlanRecord> ParsePlanRequest(std::string_view kind, std::string_view body) {
  SONDE_ASSIGN(const json::object object, ParseObject(body, PlanFields(kind)));
  const auto agents = TextOf(object, "agents");
  if (!agents) {
    return Fail(ErrorKind::kInvalid, R"(a {} needs "agents", a selector; "*" means all)", kind);
  }
  SONDE_ASSIGN(const SessionRequest recording, ReadRecording(object));
  // An order's numbers are narrower, so they are checked before they go into one.
  SONDE_TRY(CheckRequest(recording));
  PlanRecord record{
      .plan = {.name = TextOf(object, "name").value_or(""), .run = OrderOf(recording)},
      .agents = *agents};
  SONDE_TRY((kind == "schedule" ? ReadSchedule : ReadTrigger)(object, record.plan));
  return record;
}

}  // namespace sonde
