// The routes about the controller itself.
#include "controller/api/open_api.h"
#include "controller/api/routes.h"

namespace sonde {
namespace {

Status GetHealth(const Call& call) { return call.Answer(200, "{\"status\":\"ok\"}\n"); }

Status GetOpenApi(const Call& call) { return call.Answer(200, OpenApiJson(Routes())); }

}  // namespace

std::vector<Route> OperationRoutes() {
  return {
      {.method = "GET",
       .path = "/healthz",
       .role = std::nullopt,
       .handle = GetHealth,
       .success = 200,
       .summary = "Tells that the controller is up"},
      {.method = "GET",
       .path = "/api/v1/openapi.json",
       .role = Role::kViewer,
       .handle = GetOpenApi,
       .success = 200,
       .summary = "Describes every route"},
  };
}

}  // namespace sonde
