#include "controller/api/requests.h"

#include <boost/json/parse.hpp>

#include "base/text.h"

namespace sonde {
namespace {

namespace json = boost::json;

constexpr size_t kMaxTokenNameSize = 255;

bool HasType(const json::value& value, std::string_view type) {
  if (type == "string") return value.is_string();
  if (type == "integer") return value.is_int64();
  if (type == "boolean") return value.is_bool();
  return value.is_object();
}

Status CheckFields(const json::object& object, const std::vector<Parameter>& known) {
  for (const auto& member : object) SONDE_TRY(CheckName("field", member.key(), known));
  for (const Parameter& field : known) {
    const json::value* value = object.if_contains(field.name);
    if (value != nullptr && !HasType(*value, field.type)) {
      return Fail(ErrorKind::kInvalid, "\"{}\" must be a JSON {}", field.name, field.type);
    }
  }
  return {};
}

// Its fields are all known, and of the right types.
Result<json::object> ParseObject(std::string_view body, const std::vector<Parameter>& known) {
  json::parse_options options;
  options.max_depth = kMaxRequestDepth;
  json::error_code code;
  json::value value = json::parse(body, code, {}, options);
  if (code == json::error::too_deep) {
    return Fail(ErrorKind::kInvalid, "the body's JSON is deeper than {} levels", kMaxRequestDepth);
  }
  if (code) return Fail(ErrorKind::kInvalid, "the body is not JSON: {}", code.message());
  if (!value.is_object()) return Fail(ErrorKind::kInvalid, "the body must be a JSON object");
  SONDE_TRY(CheckFields(value.get_object(), known));
  return std::move(value.get_object());
}

std::optional<std::string> TextOf(const json::object& object, std::string_view name) {
  const json::value* value = object.if_contains(name);
  if (value == nullptr) return std::nullopt;
  return std::string(std::string_view(value->as_string()));
}

int64_t IntegerOr(const json::object& object, std::string_view name, int64_t otherwise) {
  const json::value* value = object.if_contains(name);
  return value == nullptr ? otherwise : value->as_int64();
}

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

Status CheckName(std::string_view what, std::string_view name,
                 const std::vector<Parameter>& known) {
  std::string names;
  for (const Parameter& parameter : known) {
    if (parameter.name == name) return {};
    names.append(names.empty() ? "; the choices are " : ", ").append(parameter.name);
  }
  return Fail(ErrorKind::kInvalid, "unknown {} {}{}", what, Quote(name), names);
}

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

const std::vector<Parameter>& TokenFields() {
  static const std::vector<Parameter> kFields = {
      {"role", "string", "agent, viewer, operator or admin"},
      {"name", "string", "Whom or what it is for"}};
  return kFields;
}

Result<TokenRequest> ParseTokenRequest(std::string_view body) {
  SONDE_ASSIGN(const json::object object, ParseObject(body, TokenFields()));
  const std::optional<Role> role = ParseRole(TextOf(object, "role").value_or(""));
  if (!role) return Fail(ErrorKind::kInvalid, "\"role\" must be agent, viewer, operator or admin");
  TokenRequest request{*role, TextOf(object, "name").value_or("")};
  if (request.name.size() > kMaxTokenNameSize) {
    return Fail(ErrorKind::kInvalid, "\"name\" can have at most {} bytes", kMaxTokenNameSize);
  }
  return request;
}

Status ParseEmptyRequest(std::string_view body) {
  if (!body.empty()) SONDE_TRY(ParseObject(body, {}));
  return {};
}

}  // namespace sonde
