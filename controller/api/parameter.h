// The names that a request may use.
#pragma once

#include <string_view>
#include <vector>

#include "base/result.h"

namespace sonde {

// A query parameter, or a field of the body.
struct Parameter {
  std::string_view name;
  std::string_view type;  // As in JSON Schema: string, integer, number, boolean, array or object.
  std::string_view description;
};

// `list`, and then `more`.
std::vector<Parameter> With(std::vector<Parameter> list, const std::vector<Parameter>& more);

// Refuses a `name` that is not in `known`. `what` is "field" or "parameter".
Status CheckName(std::string_view what, std::string_view name, const std::vector<Parameter>& known);

}  // namespace sonde
