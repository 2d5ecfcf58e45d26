// The controller's HTTP API, and the flags that say where it is. For the main thread.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/command_line.h"
#include "base/duration.h"
#include "cli/json.h"
#include "net/endpoint.h"
#include "net/http.h"

namespace sonde {

struct ApiFlags {
  std::string controller = "https://127.0.0.1:7420";
  std::optional<std::string> token;
  std::optional<std::string> token_file;
  std::string ca;
  std::string proxy;
};

void AddApiFlags(Command& command, ApiFlags* flags);

// Paths are below /api/v1. A problem document becomes an error with its detail: kInvalid for a
// mistake in the request, and kUnavailable when trying again may help.
class ApiClient {
 public:
  // Does not connect yet.
  static Result<ApiClient> Create(const ApiFlags& flags);

  Result<std::string> GetBytes(const std::string& path) const;
  Result<Json> Get(const std::string& path) const;
  Result<Json> Post(const std::string& path, std::string body, HttpFields headers = {}) const;
  Result<Json> PostBytes(const std::string& path, std::string bytes) const;
  // An answer without a body reads as an empty object.
  Result<Json> Delete(const std::string& path) const;

  // Any request, for the headers of its answer.
  Result<HttpResponse> Exchange(HttpRequest request) const;

  // The first `limit` items of the paged list /NAME. `filter` is empty or like "&key=value".
  Result<std::vector<Json>> List(const std::string& name, const std::string& filter = "",
                                 size_t limit = SIZE_MAX) const;

  // A client that gives up on a silent controller after `timeout`.
  ApiClient WithTimeout(Duration timeout) const;

 private:
  explicit ApiClient(Endpoint endpoint) : endpoint_(std::move(endpoint)) {}

  Result<std::string> Send(HttpRequest request) const;

  Endpoint endpoint_;
  std::optional<Duration> timeout_;
};

// {"NAME":[items...]} and a line break.
std::string ListJson(const std::string& name, const std::vector<Json>& items);

}  // namespace sonde
