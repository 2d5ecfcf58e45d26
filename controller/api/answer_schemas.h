// The shapes of the API's answers, as JSON Schema for the OpenAPI document.
#pragma once

#include <boost/json/object.hpp>
#include <string_view>

namespace sonde {

// By name.
boost::json::object AnswerSchemas();

// Refers to one of them.
boost::json::object SchemaReference(std::string_view name);

// The name of the one that a route answers with. Empty if its answer is not JSON.
std::string_view AnswerOf(std::string_view method, std::string_view path);

}  // namespace sonde
