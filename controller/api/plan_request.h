// Reads the request for a schedule or a trigger. Pure functions, whose errors are kInvalid and name
// the field at fault.
#pragma once

#include <string_view>
#include <vector>

#include "controller/api/parameter.h"
#include "controller/store/plan_store.h"

namespace sonde {

// `kind` is "schedule" or "trigger".
std::vector<Parameter> PlanFields(std::string_view kind);

// Gives the plan, with its defaults, and its selector. CheckPlan has yet to see it.
Result<PlanRecord> ParsePlanRequest(std::string_view kind, std::string_view body);

}  // namespace sonde
