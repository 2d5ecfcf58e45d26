// Reads the JSON bodies of requests. Pure functions, whose errors are ErrorKind::kInvalid and name
// the field at fault.
#pragma once

#include <boost/json/value.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/duration.h"
#include "controller/api/parameter.h"

namespace sonde {

inline constexpr size_t kMaxRequestDepth = 32;

// Refuses a field that is not in `known`, or has another type.
Status CheckFields(const boost::json::object& object, const std::vector<Parameter>& known);

// An object that passes CheckFields. A field that is null is left out.
Result<boost::json::object> ParseObject(std::string_view body, const std::vector<Parameter>& known);

// No body, or an object without fields.
Status ParseEmptyRequest(std::string_view body);

// These are for objects that have passed CheckFields.
std::optional<std::string> TextOf(const boost::json::object& object, std::string_view name);
int64_t IntegerOr(const boost::json::object& object, std::string_view name, int64_t otherwise);
bool FlagOr(const boost::json::object& object, std::string_view name, bool otherwise);
Result<std::optional<Duration>> DurationOf(const boost::json::object& object,
                                           std::string_view name);

}  // namespace sonde
