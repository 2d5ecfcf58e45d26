#include "controller/api/json_reading.h"

#include <boost/json/parse.hpp>

namespace sonde {
namespace {

namespace json = boost::json;

bool HasType(const json::value& value, std::string_view type) {
  if (type == "string") return value.is_string();
  if (type == "integer") return value.is_int64();
  if (type == "boolean") return value.is_bool();
  if (type == "number") return value.is_number();
  if (type == "array") return value.is_array();
  return value.is_object();
}

}  // namespace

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
  json::object object;
  for (auto& member : value.get_object()) {
    SONDE_TRY(CheckName("field", member.key(), known));
    if (!member.value().is_null()) object[member.key()] = std::move(member.value());
  }
  SONDE_TRY(CheckFields(object, known));
  return object;
}

Status ParseEmptyRequest(std::string_view body) {
  if (!body.empty()) SONDE_TRY(ParseObject(body, {}));
  return {};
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

bool FlagOr(const json::object& object, std::string_view name, bool otherwise) {
  const json::value* value = object.if_contains(name);
  return value == nullptr ? otherwise : value->as_bool();
}

Result<std::optional<Duration>> DurationOf(const json::object& object, std::string_view name) {
  const std::optional<std::string> text = TextOf(object, name);
  if (!text) return std::nullopt;
  SONDE_ASSIGN(const Duration duration, ParseDuration(*text).Within(fmt::format("\"{}\"", name)));
  return duration;
}

}  // namespace sonde
