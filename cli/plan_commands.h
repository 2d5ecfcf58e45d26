// What `sonde schedule` and `sonde trigger` share: all but the flags that say when to record. For
// the main thread.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/command_line.h"

namespace sonde {

// Gives members of the request's JSON object, each with a comma before it.
using PlanFields = std::function<Result<std::string>()>;

// Adds create, list, show, pause, resume and delete. `kind` is "schedule" or "trigger", and
// `declare` adds its own flags to create.
void AddPlanCommands(Command& parent, const std::string& kind, PlanFields (*declare)(Command&));

// The member `field` for the value of `option`, which has to be a duration. Empty without a value.
Result<std::string> DurationField(std::string_view option, std::string_view field,
                                  const std::optional<std::string>& value);

}  // namespace sonde
