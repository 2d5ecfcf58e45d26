#include "net/endpoint.h"

#include "net/token.h"

namespace sonde {

Result<Endpoint> MakeEndpoint(std::string_view url, std::string_view token, std::string_view ca,
                              std::string_view proxy) {
  Endpoint endpoint;
  SONDE_ASSIGN(endpoint.url, ParseUrl(url));
  SONDE_ASSIGN(const Token parsed, ParseToken(token));
  endpoint.trust = {.pin = parsed.pin, .ca = std::string(ca)};
  endpoint.token = FormatToken(parsed);
  SONDE_ASSIGN(endpoint.proxy, ChooseProxy(endpoint.url, proxy));
  return endpoint;
}

}  // namespace sonde
