#include "controller/api/browser_headers.h"

#include "base/text.h"
#include "net/socket_address.h"
#include "net/url.h"

namespace sonde {
namespace {

std::string CookieName(std::string_view pin) { return fmt::format("sonde_{}", pin.substr(0, 16)); }

bool IsOwnOrigin(std::string_view origin, const HttpRequest& request) {
  for (const std::string_view name : {"Host", "X-Forwarded-Host"}) {
    const std::optional<std::string_view> host = FindHeader(request.headers, name);
    if (!host) continue;
    if (origin == fmt::format("https://{}", *host)) return true;
    if (origin == fmt::format("http://{}", *host) && !request.tls) return true;
  }
  return false;
}

bool IsLoopback(std::string_view origin) {
  const Result<Url> url = ParseUrl(origin);
  if (!url) return false;
  if (url->host == "localhost" || url->host.ends_with(".localhost")) return true;
  const auto addresses = Resolve(url->host, url->port, HostForm::kNumeric);
  return addresses && addresses->front().IsLoopback();
}

}  // namespace

Status CheckSameOrigin(const HttpRequest& request) {
  // The browser's own verdict comes first, as it holds whatever a proxy has done to Host.
  if (const auto site = FindHeader(request.headers, "Sec-Fetch-Site")) {
    if (*site == "same-origin" || *site == "none") return {};
    return Fail(ErrorKind::kDenied, "another site's page cannot use the API; open the console");
  }
  const auto origin = FindHeader(request.headers, "Origin");
  if (!origin || IsOwnOrigin(*origin, request)) return {};
  return Fail(ErrorKind::kDenied,
              "a page from {} cannot use the API; if that is the console behind a proxy, have the "
              "proxy use HTTPS and send X-Forwarded-Host",
              Quote(*origin));
}

Result<bool> NeedsSecureCookie(const HttpRequest& request) {
  // Only Origin tells how the browser, rather than a proxy, has connected.
  const std::string_view origin = FindHeader(request.headers, "Origin").value_or("");
  if (origin.starts_with("https://")) return true;
  if (origin.starts_with("http://")) {
    if (IsLoopback(origin)) return false;
    return Fail(ErrorKind::kInvalid, "signing in needs https://, except on loopback");
  }
  return request.tls || FindHeader(request.headers, "X-Forwarded-Proto") == "https" ||
         !IsLoopback(fmt::format("http://{}", FindHeader(request.headers, "Host").value_or("")));
}

std::optional<std::string_view> FindCookie(const HttpRequest& request, std::string_view pin) {
  const std::string start = CookieName(pin) + "=";
  for (const auto part : Split(FindHeader(request.headers, "Cookie").value_or(""), ';')) {
    const std::string_view cookie = Trim(part);
    if (cookie.starts_with(start)) return cookie.substr(start.size());
  }
  return std::nullopt;
}

HttpFields SetCookie(std::string_view pin, std::string_view secret, Duration life, bool secure) {
  return {
      {"Set-Cookie", fmt::format("{}={}; Max-Age={}; HttpOnly; SameSite=Strict{}", CookieName(pin),
                                 secret, std::chrono::ceil<std::chrono::seconds>(life).count(),
                                 secure ? "; Secure" : "")}};
}

}  // namespace sonde
