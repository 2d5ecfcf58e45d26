#include "net/proxy.h"

#include <arpa/inet.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/text.h"
#include "base/version.h"
#include "net/http_parser.h"
#include "net/proxy_warning.h"
#include "net/socket_address.h"

namespace sonde {
namespace {

constexpr size_t kMaxAnswerBytes = size_t{32} << 10;

std::string Lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
  return lower;
}

std::string Base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<uint8_t*>(text.data()),
                              reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()));
  return text;
}

// Four or sixteen bytes, or none if `text` is not an address.
std::string AddressBytes(const std::string& text) {
  std::array<char, 16> bytes{};
  if (inet_pton(AF_INET, text.c_str(), bytes.data()) == 1) return {bytes.data(), 4};
  if (inet_pton(AF_INET6, text.c_str(), bytes.data()) == 1) return {bytes.data(), 16};
  return {};
}

bool IsInNetwork(const std::string& address, const std::string& network, size_t bits) {
  if (address.empty() || address.size() != network.size() || bits > 8 * address.size()) {
    return false;
  }
  for (size_t bit = 0; bit < bits; ++bit) {
    if (((address[bit / 8] ^ network[bit / 8]) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return true;
}

bool Covers(std::string entry, const Url& server) {
  if (entry == "*") return true;
  const std::string address = AddressBytes(server.host);
  if (const size_t slash = entry.find('/'); slash != entry.npos) {
    const auto bits = ParseInteger<size_t>(std::string_view(entry).substr(slash + 1));
    return bits && IsInNetwork(address, AddressBytes(entry.substr(0, slash)), *bits);
  }
  const std::string port = fmt::format(":{}", server.port);
  if (entry.ends_with(port) && AddressBytes(entry).empty()) {
    entry.resize(entry.size() - port.size());
  }
  if (entry.starts_with('[') && entry.ends_with(']')) entry = entry.substr(1, entry.size() - 2);
  if (!address.empty()) return address == AddressBytes(entry);
  entry.erase(0, entry.find_first_not_of("*."));
  return !entry.empty() && ("." + Lowercase(server.host)).ends_with("." + entry);
}

bool IsLoopback(const Url& server) {
  const auto addresses = Resolve(server.host, server.port, HostForm::kNumeric);
  return addresses ? addresses->front().IsLoopback() : Covers("localhost", server);
}

std::string_view Variable(const char* first, const char* second) {
  for (const char* name : {first, second}) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return {};
}

std::optional<Result<Proxy>> FromEnvironment(const Url& server) {
  const std::string_view text = Variable("https_proxy", "HTTPS_PROXY");
  if (text.empty() || !server.tls || IsLoopback(server) ||
      IsExempt(server, Variable("no_proxy", "NO_PROXY"))) {
    return std::nullopt;
  }
  return ParseProxy(text);
}

std::string Explain(const Proxy& proxy, const HttpMessage& answer) {
  if (answer.status == 403) return "it may allow tunnels only to some hosts, or only to port 443";
  if (answer.status >= 500) return "it may be unable to reach the controller";
  if (answer.status != 407 && answer.status != 401) return "it has to allow CONNECT";
  bool challenged = false;
  bool basic = false;
  for (const auto& [name, value] : answer.headers) {
    if (Lowercase(name) != "proxy-authenticate") continue;
    challenged = true;
    basic = basic || Lowercase(value).find("basic") != std::string::npos;
  }
  if (challenged && !basic) return "it does not offer Basic authentication, the only kind spoken";
  return fmt::format(
      "{}; give them as http://USER:PASSWORD@HOST:PORT in HTTPS_PROXY or --proxy, "
      "with %25 for a %",
      proxy.credentials ? "it does not accept the user and password"
                        : "it wants a user and password");
}

}  // namespace

Result<Proxy> ParseProxy(std::string_view text) {
  // Any part of a mistyped address may be the password, so nothing is quoted.
  const Error malformed = Fail(ErrorKind::kInvalid,
                               "the proxy is not like http://[USER:PASSWORD@]HOST:PORT, with %25 "
                               "for a % in the password");
  text = Trim(text);
  if (const size_t end = text.find("://"); end != text.npos && end == text.find(':')) {
    if (Lowercase(text.substr(0, end)) != "http") {
      return Fail(
          ErrorKind::kInvalid,
          "only an http:// proxy can be used; TLS to the controller runs inside its tunnel");
    }
    text.remove_prefix(end + 3);
  }
  Proxy proxy;
  if (const size_t at = text.rfind('@'); at != text.npos) {
    const Result<std::string> decoded = PercentDecode(text.substr(0, at), false);
    if (!decoded) return malformed;
    proxy.credentials = *decoded + (text.find(':') < at ? "" : ":");
    text.remove_prefix(at + 1);
  }
  const Result<Url> url = ParseUrl("http://" + std::string(text));
  if (!url || !url->prefix.empty()) return malformed;
  proxy.url = *url;
  return proxy;
}

bool IsExempt(const Url& server, std::string_view no_proxy) {
  return std::ranges::any_of(Split(no_proxy, ','), [&](std::string_view entry) {
    return Covers(Lowercase(Trim(entry)), server);
  });
}

Result<std::optional<Proxy>> ChooseProxy(const Url& server, std::string_view option) {
  if (option == "none") return std::nullopt;
  if (!option.empty()) {
    if (!server.tls) {
      return Fail(ErrorKind::kInvalid,
                  "plain HTTP would show the token to the proxy; use https:// with a proxy");
    }
    SONDE_ASSIGN(Proxy proxy, ParseProxy(option).Within("--proxy"));
    return proxy;
  }
  const std::optional<Result<Proxy>> proxy = FromEnvironment(server);
  // One that cannot be used may be meant for other programs.
  if (!proxy || !*proxy) return std::nullopt;
  return **proxy;
}

std::string ProxyWarning(const Url& server, std::string_view option) {
  const std::optional<Result<Proxy>> proxy = FromEnvironment(server);
  if (!option.empty() || !proxy || *proxy) return {};
  return "ignoring HTTPS_PROXY, and connecting directly: " + proxy->error().message;
}

std::string TunnelRequest(const Proxy& proxy, const Url& server) {
  std::string head = fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\nUser-Agent: sonde/{1}\r\n",
                                 server.Authority(), Version());
  if (proxy.credentials) {
    head += fmt::format("Proxy-Authorization: Basic {}\r\n", Base64(*proxy.credentials));
  }
  return head + "\r\n";
}

Result<bool> IsTunnelOpen(const Proxy& proxy, std::string received) {
  const auto parser = HttpParser::ForResponse(kMaxAnswerBytes);
  if (!parser->Feed(received))
    return Fail(ErrorKind::kUnavailable, "the proxy does not speak HTTP");
  if (!parser->has_head()) return false;
  const HttpMessage& answer = parser->message();
  if (answer.status / 100 != 2) {
    // Its own words are left out, as they may echo the request.
    return Fail(ErrorKind::kUnavailable, "the proxy answered {} {}: {}", answer.status,
                ReasonPhrase(answer.status), Explain(proxy, answer));
  }
  return true;
}

}  // namespace sonde
