#include "controller/api/json_writing.h"

#include <boost/json/serialize.hpp>

namespace sonde {

namespace json = boost::json;

std::string JsonLine(const json::object& document) { return json::serialize(document) + "\n"; }

json::value TimeOrNull(std::optional<WallTime> time) {
  return time ? json::value(FormatTime(*time)) : json::value();
}

json::value CursorJson(std::optional<int64_t> next) {
  return next ? json::value(std::to_string(*next)) : json::value();
}

json::array ArrayOf(const std::vector<std::string>& list) {
  json::array array;
  for (const std::string& text : list) array.emplace_back(text);
  return array;
}

json::object ObjectOf(const std::map<std::string, std::string>& labels) {
  json::object object;
  for (const auto& [key, value] : labels) object[key] = value;
  return object;
}

}  // namespace sonde
