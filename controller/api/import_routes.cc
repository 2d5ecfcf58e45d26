// The route that takes the exported spool of an agent.
#include "controller/api/routes.h"

namespace sonde {

std::vector<Route> ImportRoutes() { return {}; }

}  // namespace sonde
