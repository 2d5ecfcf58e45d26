#include "controller/api/routes.h"

#include "controller/api/responses.h"

namespace sonde {

std::optional<std::string> Call::Query(std::string_view name) const {
  const auto found = query.find(name);
  return found == query.end() ? std::nullopt : std::optional(found->second);
}

Status Call::Answer(int status, std::string json, HttpFields headers) const {
  responder->Send(JsonResponse(status, std::move(json), std::move(headers)));
  return {};
}

std::span<const Route> Routes() {
  static const std::vector<Route> kRoutes = [] {
    std::vector<Route> all;
    for (const auto& topic :
         {OperationRoutes(), AgentRoutes(), SessionRoutes(), ResultRoutes(), DiffRoutes(),
          RefinementRoutes(), PlanRoutes(), ImportRoutes(), ImportFileRoutes(), TokenRoutes(),
          SignInRoutes(), AuditRoutes(), CertificateRoutes()})
      all.insert(all.end(), topic.begin(), topic.end());
    return all;
  }();
  return kRoutes;
}

}  // namespace sonde
