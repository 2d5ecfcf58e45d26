// Reads the JSON bodies of requests. Pure functions, whose errors are ErrorKind::kInvalid and name
// the field at fault.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "controller/api/routes.h"

namespace sonde {

inline constexpr size_t kMaxRequestBytes = size_t{1} << 20;
inline constexpr size_t kMaxRequestDepth = 32;

// Refuses a `name` that is not in `known`. `what` is "field" or "parameter".
Status CheckName(std::string_view what, std::string_view name, const std::vector<Parameter>& known);

const std::vector<Parameter>& SessionFields();
Result<SessionRequest> ParseSessionRequest(std::string_view body);

struct TokenRequest {
  Role role = Role::kViewer;
  std::string name;
};

const std::vector<Parameter>& TokenFields();
Result<TokenRequest> ParseTokenRequest(std::string_view body);

// No body, or an object without fields.
Status ParseEmptyRequest(std::string_view body);

}  // namespace sonde
