// Describes routes in OpenAPI 3.1. Pure.
#pragma once

#include <span>
#include <string>

#include "controller/api/routes.h"

namespace sonde {

std::string OpenApiJson(std::span<const Route> routes);

}  // namespace sonde
