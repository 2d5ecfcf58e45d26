// A view as the query parameters of a route. Any thread may call these.
#pragma once

#include <vector>

#include "controller/api/routes.h"
#include "profile/view.h"

namespace sonde {

std::vector<Parameter> ViewParameters();

// Its limit on an inverted tree suits a controller.
Result<View> ViewOf(const Call& call);

}  // namespace sonde
