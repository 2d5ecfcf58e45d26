// The pieces that the API's documents are made of. Pure functions. Text must be valid UTF-8.
#pragma once

#include <boost/json/value.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"

namespace sonde {

// On one line, with its line break.
std::string JsonLine(const boost::json::object& document);

template <typename T>
boost::json::value OrNull(const std::optional<T>& value) {
  return value ? boost::json::value(*value) : boost::json::value();
}

boost::json::value TimeOrNull(std::optional<WallTime> time);

// The "next" of a page.
boost::json::value CursorJson(std::optional<int64_t> next);

boost::json::array ArrayOf(const std::vector<std::string>& list);
boost::json::object ObjectOf(const std::map<std::string, std::string>& labels);

}  // namespace sonde
