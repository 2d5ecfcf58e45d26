// A blocking HTTP client. Any thread may call it.
#pragma once

#include "base/duration.h"
#include "base/result.h"
#include "net/endpoint.h"
#include "net/http.h"

namespace sonde {

struct FetchOptions {
  Duration connect_timeout = std::chrono::seconds(15);
  Duration silence_timeout = std::chrono::minutes(5);  // Without a byte in either direction.
  size_t max_body = size_t{2} << 30;
};

// Sends one request on a connection of its own. Adds the URL's prefix to the target, and the Host
// and Authorization headers. A response of any status, 401 included, is a success; the errors are
// those of net/endpoint.h.
Result<HttpResponse> Fetch(const Endpoint& endpoint, HttpRequest request,
                           const FetchOptions& options = {});

}  // namespace sonde
