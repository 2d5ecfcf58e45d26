// Reads what a request says about a recording. Pure functions, whose errors are kInvalid and name
// the field at fault.
#pragma once

#include <string_view>
#include <vector>

#include "controller/api/json_reading.h"
#include "controller/store/session_store.h"

namespace sonde {

const std::vector<Parameter>& SessionFields();
Result<SessionRequest> ParseSessionRequest(std::string_view body);

// Reads those of SessionFields that `object` has, once their types are checked.
Result<SessionRequest> ReadSessionRequest(const boost::json::object& object);

}  // namespace sonde
