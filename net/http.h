// HTTP messages as plain values.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

namespace sonde {

using HttpFields = std::vector<std::pair<std::string, std::string>>;

// The first header called `name`, in any case.
std::optional<std::string_view> FindHeader(const HttpFields& headers, std::string_view name);

struct HttpRequest {
  std::string method = "GET";
  std::string target;  // The path and query as sent, still percent-encoded. See ParseTarget.
  HttpFields headers;
  std::string body;

  // Set by the server.
  std::string peer;  // The address, without a port.
  bool tls = false;
};

struct HttpResponse {
  int status = 200;
  HttpFields headers;  // Content-Length and Connection are added when it is sent.
  std::string body;
};

// What follows "Bearer " in the Authorization header.
std::optional<std::string_view> BearerToken(const HttpRequest& request);

// An RFC 9457 problem document. `detail` may hold any bytes. A 401 gets its WWW-Authenticate.
HttpResponse ProblemResponse(int status, std::string_view detail);

// Such as "Not Found".
std::string_view ReasonPhrase(int status);

// The bytes to send. Control characters in a header become spaces, so no value can start another.
std::string SerializeHead(const HttpRequest& request);
std::string SerializeHead(const HttpResponse& response, bool keep_alive);

}  // namespace sonde
