#include "controller/api/session_request.h"

namespace sonde {
namespace {

namespace json = boost::json;

Status ReadTarget(const json::object& target, SessionRequest& request) {
  static const std::vector<Parameter> kFields = {
      {"pid", "integer"}, {"name", "string"}, {"cgroup", "string"}, {"all", "boolean"}};
  SONDE_TRY(CheckFields(target, kFields));
  // An empty target is refused: a script's mistake must not turn into profiling everything.
  if (target.size() != 1 || target.begin()->value() == json::value(false)) {
    return Fail(ErrorKind::kInvalid, R"(it takes just one of pid, name, cgroup and "all": true)");
  }
  request.target = std::string_view(target.begin()->key());
  if (request.target == "pid") {
    request.target_value = std::to_string(IntegerOr(target, "pid", 0));
  } else if (request.target != "all") {
    request.target_value = TextOf(target, request.target).value_or("");
  }
  return {};
}

}  // namespace

const std::vector<Parameter>& SessionFields() {
  static const std::vector<Parameter> kFields = {
      {"agents", "string", "A selector; required unless there is only one agent"},
      {"target", "object", R"(One of {"pid": N}, {"name": GLOB}, {"cgroup": PATH}, {"all": true})"},
      {"kind", "string", "What to measure; cpu by default"},
      {"event", "string", "What to probe, with the kind event"},
      {"hz", "integer", "From 1 to 10000; 99 by default"},
      {"duration", "string", "10s by default"},
      {"sampler", "string", "auto by default"},
      {"stacks", "string", "both, user or kernel"},
      {"upload_nodes", "integer", "The nodes of each uploaded window; 8192 by default"},
      {"expires", "string", "How long to wait for offline agents, which are otherwise skipped"}};
  return kFields;
}

Result<SessionRequest> ParseSessionRequest(std::string_view body) {
  SONDE_ASSIGN(const json::object object, ParseObject(body, SessionFields()));
  return ReadSessionRequest(object);
}

Result<SessionRequest> ReadSessionRequest(const json::object& object) {
  SessionRequest request;
  request.agents = TextOf(object, "agents");
  if (const json::value* target = object.if_contains("target")) {
    SONDE_TRY(ReadTarget(target->as_object(), request).Within("\"target\""));
  }
  request.kind = TextOf(object, "kind").value_or(request.kind);
  request.event = TextOf(object, "event").value_or(request.event);
  request.sampler = TextOf(object, "sampler").value_or(request.sampler);
  request.stacks = TextOf(object, "stacks").value_or(request.stacks);
  request.hz = IntegerOr(object, "hz", request.hz);
  request.upload_nodes = IntegerOr(object, "upload_nodes", request.upload_nodes);
  if (const auto text = TextOf(object, "duration")) {
    SONDE_ASSIGN(request.duration, ParseDuration(*text).Within("\"duration\""));
  }
  if (const auto text = TextOf(object, "expires")) {
    SONDE_ASSIGN(request.expires, ParseDuration(*text).Within("\"expires\""));
  }
  return request;
}

}  // namespace sonde
