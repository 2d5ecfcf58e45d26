#include "cli/api_client.h"

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "cli/output.h"
#include "net/http_client.h"
#include "net/proxy_warning.h"
#include "net/token.h"

namespace sonde {
namespace {

constexpr size_t kPageSize = 1000;

Result<std::string> TokenOf(const ApiFlags& flags) {
  if (flags.token && flags.token_file) {
    return Fail(ErrorKind::kInvalid, "give --token or --token-file, not both");
  }
  if (flags.token) return *flags.token;
  if (flags.token_file) return ReadTokenFile(*flags.token_file);
  const char* variable = std::getenv("SONDE_TOKEN");
  if (variable != nullptr && *variable != '\0') return std::string(variable);
  return Fail(ErrorKind::kInvalid,
              "the controller needs a token: set SONDE_TOKEN or pass --token-file; the first one "
              "is admin.token in the controller's data folder");
}

Error ErrorOf(const HttpResponse& response) {
  const Result<Json> problem = Json::Parse(response.body);
  const std::string detail = problem ? Printable((*problem)["detail"].Text()) : "";
  const int status = response.status;
  const bool passing = status == 429 || (status >= 502 && status <= 504);
  ErrorKind kind = passing ? ErrorKind::kUnavailable : ErrorKind::kFailure;
  if (status == 400 && !detail.empty()) kind = ErrorKind::kInvalid;
  if (!detail.empty() && (status == 400 || status == 404 || status == 409)) return {kind, detail};
  return Fail(kind, "the controller answered {} {}{}{}", status, ReasonPhrase(status),
              detail.empty() ? "" : ": ", detail);
}

Result<Json> ParseAnswer(const Result<std::string>& body) {
  if (!body) return body.error();
  return Json::Parse(*body).Within("cannot read the controller's answer");
}

}  // namespace

void AddApiFlags(Command& command, ApiFlags* flags) {
  command.SetGroup("Controller");
  command.AddOption("--controller", "URL", &flags->controller, "Its address")
      .Environment("SONDE_CONTROLLER");
  command.AddOption("--token-file", "FILE", &flags->token_file,
                    "A file with the token, in place of SONDE_TOKEN");
  command.AddOption("--token", "TOKEN", &flags->token,
                    "The token itself, which other users can see in the process list");
  command.AddOption("--ca", "FILE|system", &flags->ca,
                    "Verify it by these roots and its host name, not by the token's pin");
  command.AddOption("--proxy", "URL|none", &flags->proxy,
                    "An HTTP proxy, in place of HTTPS_PROXY and NO_PROXY");
  command.SetGroup("");
}

Result<ApiClient> ApiClient::Create(const ApiFlags& flags) {
  SONDE_ASSIGN(const std::string token, TokenOf(flags));
  SONDE_ASSIGN(Endpoint endpoint, MakeEndpoint(flags.controller, token, flags.ca, flags.proxy));
  const std::string warning = ProxyWarning(endpoint.url, flags.proxy);
  if (!warning.empty()) PrintMessage(warning);
  return ApiClient(std::move(endpoint));
}

Result<std::string> ApiClient::GetBytes(const std::string& path) const {
  return Send({.target = path});
}

Result<Json> ApiClient::Get(const std::string& path) const { return ParseAnswer(GetBytes(path)); }

Result<Json> ApiClient::Post(const std::string& path, std::string body, HttpFields headers) const {
  if (ToValidUtf8(body) != body) {
    return Fail(ErrorKind::kInvalid, "the controller takes only UTF-8, and an option is not");
  }
  headers.emplace_back("Content-Type", "application/json");
  return ParseAnswer(Send(
      {.method = "POST", .target = path, .headers = std::move(headers), .body = std::move(body)}));
}

Result<Json> ApiClient::PostBytes(const std::string& path, std::string bytes) const {
  return ParseAnswer(Send({.method = "POST",
                           .target = path,
                           .headers = {{"Content-Type", "application/octet-stream"}},
                           .body = std::move(bytes)}));
}

Result<Json> ApiClient::Delete(const std::string& path) const {
  SONDE_ASSIGN(const std::string body, Send({.method = "DELETE", .target = path}));
  return ParseAnswer(body.empty() ? std::string("{}") : body);
}

Result<std::vector<Json>> ApiClient::List(const std::string& name, const std::string& filter,
                                          size_t limit) const {
  std::vector<Json> items;
  std::string cursor;
  while (items.size() < limit) {
    SONDE_ASSIGN(const Json page,
                 Get(fmt::format("/{}?limit={}{}{}", name,
                                 std::min(kPageSize, limit - items.size()), filter, cursor)));
    const std::vector<Json> more = page[name].Items();
    items.insert(items.end(), more.begin(), more.end());
    const std::string next = page["next"].Text();
    if (next.empty() || more.empty()) break;
    cursor = "&cursor=" + PercentEncode(next);
  }
  return items;
}

ApiClient ApiClient::WithTimeout(Duration timeout) const {
  ApiClient client = *this;
  client.timeout_ = timeout;
  return client;
}

Result<std::string> ApiClient::Send(HttpRequest request) const {
  SONDE_ASSIGN(HttpResponse response, Exchange(std::move(request)));
  return std::move(response.body);
}

Result<HttpResponse> ApiClient::Exchange(HttpRequest request) const {
  request.target.insert(0, "/api/v1");
  FetchOptions options;
  if (timeout_) options.connect_timeout = options.silence_timeout = *timeout_;
  SONDE_ASSIGN(HttpResponse response, Fetch(endpoint_, std::move(request), options));
  if (response.status / 100 != 2) return ErrorOf(response);
  return response;
}

std::string ListJson(const std::string& name, const std::vector<Json>& items) {
  std::string list;
  for (const Json& item : items) list.append(list.empty() ? "" : ",").append(item.Serialize());
  return fmt::format("{{{}:[{}]}}\n", JsonText(name), list);
}

}  // namespace sonde
