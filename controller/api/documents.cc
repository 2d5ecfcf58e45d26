#include "controller/api/documents.h"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <cctype>

#include "base/text.h"
#include "base/version.h"
#include "controller/sessions/overlap.h"
#include "controller/sessions/state.h"

namespace sonde {
namespace {

namespace json = boost::json;

std::string Line(const json::object& document) { return json::serialize(document) + "\n"; }

template <typename T>
json::value OrNull(const std::optional<T>& value) {
  return value ? json::value(*value) : json::value();
}

json::value Cursor(std::optional<int64_t> next) {
  return next ? json::value(std::to_string(*next)) : json::value();
}

json::array ArrayOf(const std::vector<std::string>& list) {
  json::array array;
  for (const std::string& text : list) array.emplace_back(text);
  return array;
}

json::object ObjectOf(const AgentLabels& labels) {
  json::object object;
  for (const auto& [key, value] : labels) object[key] = value;
  return object;
}

json::object TargetOf(const SessionRequest& request) {
  json::value value = true;
  if (request.target != "all") value = request.target_value;
  if (request.target == "pid") value = ParseInteger<int64_t>(request.target_value).value_or(0);
  json::object target;
  target[request.target] = std::move(value);
  return target;
}

Result<json::object> RunObject(const RunRecord& run, const RunShare& share) {
  std::string reason = ExplainRun(run);
  // Until then the choice between two recordings of a process can change.
  if (HasEnded(run.progress.state) && !share.reason.empty())
    reason += (reason.empty() ? "" : "; ") + share.reason;
  const RunProgress& progress = run.progress;
  SONDE_ASSIGN(Quality quality, QualityOf(progress));
  if (!progress.sampler.empty()) quality.samplers.insert(progress.sampler);
  return json::object{
      {"agent", run.agent_name},
      {"agent_id", run.agent_id},
      {"labels", ObjectOf(run.agent_labels)},
      {"online", run.presence.online},
      {"state", NameOf(progress.state)},
      {"reason", reason},
      {"started", progress.started ? json::value(FormatTime(*progress.started)) : json::value()},
      {"matched", OrNull(progress.matched)},
      {"windows", json::object{{"recorded", progress.windows_recorded},
                               {"committed", progress.windows_committed},
                               {"lost", WindowsLost(progress)}}},
      {"quality", json::parse(QualityJson(quality))}};
}

Result<json::object> SessionObject(const Session& session) {
  const SessionRequest& request = session.record.request;
  const Verdict verdict = Judge(session);
  json::object object{
      {"id", session.record.id},
      {"state", verdict.state},
      {"ended", verdict.ended},
      {"complete", verdict.complete},
      {"failed", verdict.failed},
      {"reason", verdict.reason},
      {"created", FormatTime(session.record.created)},
      {"agents", OrNull(request.agents)},
      {"target", TargetOf(request)},
      {"kind", request.kind},
      {"event", request.event},
      {"hz", request.hz},
      {"duration", FormatDuration(request.duration)},
      {"sampler", request.sampler},
      {"stacks", request.stacks},
      {"upload_nodes", request.upload_nodes},
      {"expires", request.expires ? json::value(FormatDuration(*request.expires)) : json::value()}};
  json::array& runs = object["runs"].emplace_array();
  const std::vector<RunShare> shares = ShareOut(session);
  for (size_t i = 0; i < shares.size(); ++i) {
    SONDE_ASSIGN(json::object item, RunObject(session.runs[i], shares[i]));
    runs.emplace_back(std::move(item));
  }
  return object;
}

json::object ParameterObject(const Parameter& parameter, std::string_view place) {
  return {{"name", parameter.name},
          {"in", place},
          {"required", place == "path"},
          {"description", parameter.description},
          {"schema", json::object{{"type", parameter.type}}}};
}

json::object BodyObject(const std::vector<Parameter>& fields) {
  json::object properties;
  for (const Parameter& field : fields) {
    properties[field.name] = json::object{{"type", field.type}, {"description", field.description}};
  }
  const json::object schema{
      {"type", "object"}, {"additionalProperties", false}, {"properties", properties}};
  return {{"required", true},
          {"content", json::object{{"application/json", json::object{{"schema", schema}}}}}};
}

json::object Operation(const Route& route) {
  json::array parameters;
  if (route.path.find("{id}") != std::string_view::npos) {
    parameters.emplace_back(ParameterObject({"id", "string", "As in its list"}, "path"));
  }
  for (const Parameter& parameter : route.query) {
    parameters.emplace_back(ParameterObject(parameter, "query"));
  }
  json::array security;
  if (route.role) security.emplace_back(json::object{{"token", json::array{NameOf(*route.role)}}});
  json::object responses;
  responses[std::to_string(route.success)] = json::object{{"description", "Success"}};
  responses["default"] = json::object{{"description", "An RFC 9457 problem document"}};

  json::object operation{{"summary", route.summary},
                         {"security", security},
                         {"parameters", parameters},
                         {"responses", responses}};
  if (!route.body.empty()) operation["requestBody"] = BodyObject(route.body);
  return operation;
}

}  // namespace

std::string AgentsJson(std::span<const AgentRecord> agents, std::optional<int64_t> next,
                       WallTime now) {
  json::array items;
  for (const AgentRecord& agent : agents) {
    const AgentFacts& facts = agent.facts;
    items.emplace_back(
        json::object{{"id", agent.id},
                     {"name", facts.name},
                     {"labels", ObjectOf(facts.labels)},
                     {"online", agent.presence.online},
                     {"last_seen", FormatTime(agent.presence.online ? now : agent.presence.since)},
                     {"enrolled", FormatTime(agent.enrolled)},
                     {"release", facts.release},
                     {"hostname", facts.hostname},
                     {"kernel", facts.kernel},
                     {"architecture", facts.architecture},
                     {"embedded", facts.embedded},
                     {"durable", facts.durable},
                     {"samplers", ArrayOf(facts.samplers)},
                     {"notices", ArrayOf(facts.notices)}});
  }
  return Line({{"agents", std::move(items)}, {"next", Cursor(next)}});
}

Result<std::string> SessionsJson(std::span<const Session> sessions, std::optional<int64_t> next) {
  json::array items;
  for (const Session& session : sessions) {
    SONDE_ASSIGN(json::object item, SessionObject(session));
    items.emplace_back(std::move(item));
  }
  return Line({{"sessions", std::move(items)}, {"next", Cursor(next)}});
}

Result<std::string> SessionJson(const Session& session) {
  SONDE_ASSIGN(const json::object object, SessionObject(session));
  return Line(object);
}

std::string ProcessesJson(const link::ProcessList& list) {
  json::array items;
  for (const link::Process& process : list.processes) {
    items.emplace_back(json::object{{"pid", process.pid},
                                    {"comm", ToValidUtf8(process.comm)},
                                    {"executable", ToValidUtf8(process.executable)},
                                    {"cpu_nanoseconds", process.cpu_time.count()}});
  }
  return Line({{"processes", std::move(items)}, {"omitted", list.omitted}});
}

std::string TokenJson(const IssuedToken& token) {
  return Line({{"id", token.record.id},
               {"role", NameOf(token.record.role)},
               {"name", token.record.name},
               {"created", FormatTime(token.record.created)},
               {"token", token.text}});
}

std::string OpenApiJson(std::span<const Route> routes) {
  json::object paths;
  for (const Route& route : routes) {
    std::string method(route.method);
    for (char& letter : method) letter = static_cast<char>(std::tolower(letter));
    paths.emplace(route.path, json::object()).first->value().as_object()[method] = Operation(route);
  }
  const json::object schemes{{"token", json::object{{"type", "http"}, {"scheme", "bearer"}}}};
  return Line({{"openapi", "3.1.0"},
               {"info", json::object{{"title", "Sonde"}, {"version", Version()}}},
               {"components", json::object{{"securitySchemes", schemes}}},
               {"paths", std::move(paths)}});
}

}  // namespace sonde
