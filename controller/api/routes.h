// The one table of routes. Dispatch, the check of roles and the OpenAPI document all read it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "controller/api/parameter.h"
#include "controller/api/services.h"
#include "controller/auth/caller.h"
#include "net/server.h"

namespace sonde {

// A request that has been admitted.
struct Call {
  Services& services;
  Caller caller;
  std::string id;  // The {id} of its path.
  std::map<std::string, std::string, std::less<>> query;
  HttpRequest request;
  std::shared_ptr<Responder> responder;

  std::optional<std::string> Query(std::string_view name) const;
  Status Answer(int status, std::string json, HttpFields headers = {}) const;
};

inline constexpr size_t kMaxRequestBytes = size_t{1} << 20;

enum class BodyKind { kJson, kBytes };

// A heavy route reads or merges profiles, which can take seconds and much memory.
enum class Cost { kLight, kHeavy };

struct Route {
  std::string_view method;
  std::string_view path;
  std::optional<Role> role;  // The least that it needs. Without one it is open to all.
  // Answers, or arranges an answer, unless it fails. Null for the agents' WebSocket.
  Status (*handle)(const Call&);
  int success;
  std::string_view summary;
  std::vector<Parameter> query;  // Any other is refused.
  std::vector<Parameter> body;   // The fields of a JSON body.
  // Its action in the audit log, such as "session.start". Every route but a GET has one. The router
  // writes the entry, whose object is the path's {id}, or else the "id" of the answer. A route
  // without a role writes its own, once it knows the caller.
  std::string_view audit;
  BodyKind body_kind = BodyKind::kJson;
  size_t max_body = kMaxRequestBytes;
  Cost cost = Cost::kLight;
  std::string_view too_long_advice;  // What to do with a body past `max_body`.
};

// Each is in the file of its name.
std::vector<Route> OperationRoutes();
std::vector<Route> AgentRoutes();
std::vector<Route> SessionRoutes();
std::vector<Route> ResultRoutes();
std::vector<Route> DiffRoutes();
std::vector<Route> RefinementRoutes();
std::vector<Route> PlanRoutes();
std::vector<Route> ImportRoutes();
std::vector<Route> ImportFileRoutes();
std::vector<Route> TokenRoutes();
std::vector<Route> SignInRoutes();
std::vector<Route> AuditRoutes();
std::vector<Route> CertificateRoutes();

// All of them.
std::span<const Route> Routes();

}  // namespace sonde
