// The schedules and triggers of the agent's configuration file. Their keys are the API's. Pure.
#pragma once

#include <string>
#include <vector>

#include "base/config_file.h"
#include "base/result.h"
#include "schema/link_message.h"

namespace sonde {

std::vector<std::string> ScheduleKeys();
std::vector<std::string> TriggerKeys();

// Errors are kInvalid, and name the file and the line of the table.
Result<std::vector<link::Plan>> ToPlans(const std::vector<ConfigTable>& schedules,
                                        const std::vector<ConfigTable>& triggers);

}  // namespace sonde
