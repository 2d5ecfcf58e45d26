// The one table of routes. Dispatch, the check of roles and the OpenAPI document all read it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "controller/api/services.h"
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

// A query parameter, or a field of the body.
struct Parameter {
  std::string_view name;
  std::string_view type;  // As in JSON Schema.
  std::string_view description;
};

struct Route {
  std::string_view method;
  std::string_view path;
  std::optional<Role> role;  // The least that it needs. Without one it is open to all.
  // Answers, or arranges an answer, unless it fails. Null for the agents' WebSocket.
  Status (*handle)(const Call&);
  int success;
  std::string_view summary;
  std::vector<Parameter> query;  // Any other is refused.
  std::vector<Parameter> body;
};

std::span<const Route> Routes();

}  // namespace sonde
