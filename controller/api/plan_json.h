// A schedule or a trigger as the API shows it. Pure functions.
#pragma once

#include <boost/json/value.hpp>
#include <span>

#include "controller/plans/coverage.h"
#include "controller/store/session_store.h"

namespace sonde {

// As in a list.
boost::json::object PlanJson(const PlanRecord& record, const Coverage& coverage);

// The same, with the agents that cannot run it and its latest sessions.
boost::json::object PlanDetailJson(const PlanRecord& record, const Coverage& coverage,
                                   std::span<const Session> sessions);

}  // namespace sonde
