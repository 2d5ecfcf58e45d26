// The routes of schedules and triggers.
#include "controller/api/routes.h"

namespace sonde {

std::vector<Route> PlanRoutes() { return {}; }

}  // namespace sonde
