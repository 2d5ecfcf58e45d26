#include "cli/json.h"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace sonde {

namespace json = boost::json;

Result<Json> Json::Parse(std::string_view text) {
  json::error_code code;
  json::value value = json::parse(text, code);
  if (code) return Fail("not JSON: {}", code.message());
  return Json(std::make_shared<const json::value>(std::move(value)));
}

Json Json::operator[](std::string_view key) const {
  static const json::value kNull;
  const json::value* member = value_->is_object() ? value_->get_object().if_contains(key) : nullptr;
  return Json({value_, member != nullptr ? member : &kNull});
}

std::vector<std::string> Json::Keys() const {
  std::vector<std::string> keys;
  if (const json::object* object = value_->if_object()) {
    for (const auto& member : *object) keys.emplace_back(std::string_view(member.key()));
  }
  return keys;
}

std::vector<Json> Json::Items() const {
  std::vector<Json> items;
  if (const json::array* array = value_->if_array()) {
    for (const json::value& item : *array) items.push_back(Json({value_, &item}));
  }
  return items;
}

std::string Json::Text() const {
  return value_->is_string() ? std::string(std::string_view(value_->get_string())) : "";
}

int64_t Json::Integer() const { return value_->is_int64() ? value_->get_int64() : 0; }

double Json::Number() const {
  return value_->is_double() ? value_->get_double() : static_cast<double>(Integer());
}

bool Json::IsNull() const { return value_->is_null(); }

bool Json::IsTrue() const { return value_->is_bool() && value_->get_bool(); }

std::string Json::Serialize() const { return json::serialize(*value_); }

std::string JsonText(std::string_view text) { return json::serialize(json::string_view(text)); }

}  // namespace sonde
