#include "net/url.h"

#include <algorithm>

#include "base/text.h"

namespace sonde {
namespace {

constexpr std::string_view kUnreserved =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~";

bool IsMadeOf(std::string_view text, std::string_view alphabet) {
  return text.find_first_not_of(alphabet) == std::string_view::npos;
}

}  // namespace

Result<std::string> PercentDecode(std::string_view text, bool plus_is_space) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      decoded += plus_is_space && text[i] == '+' ? ' ' : text[i];
      continue;
    }
    const auto byte = ParseInteger<uint8_t>(text.substr(i + 1, 2), 16);
    if (!byte || i + 2 >= text.size()) {
      return Fail(ErrorKind::kInvalid, "{} has a % without two hexadecimal digits", Quote(text));
    }
    decoded += static_cast<char>(*byte);
    i += 2;
  }
  return decoded;
}

std::string Url::Authority() const {
  const bool ipv6 = host.find(':') != std::string::npos;
  return fmt::format("{}:{}", ipv6 ? "[" + host + "]" : host, port);
}

std::string Url::ToString() const { return (tls ? "https://" : "http://") + Authority() + prefix; }

Result<Url> ParseUrl(std::string_view text) {
  // What comes before an @ may be a password, so this message does not quote.
  if (text.find_first_of("@?#") != std::string_view::npos) {
    return Fail(ErrorKind::kInvalid, "the address may not have a user, a query or a fragment");
  }
  const Error malformed =
      Fail(ErrorKind::kInvalid, "{} is not an address like https://HOST:7420", Quote(text));
  Url url;
  url.tls = text.starts_with("https://");
  if (!url.tls && !text.starts_with("http://")) return malformed;
  text.remove_prefix(text.find("//") + 2);
  while (text.ends_with('/')) text.remove_suffix(1);

  std::string_view host = text.substr(0, text.find('/'));
  url.prefix = text.substr(host.size());
  if (std::ranges::any_of(url.prefix, [](uint8_t c) { return c <= ' ' || c > '~'; })) {
    return malformed;
  }
  url.port = url.tls ? 443 : 80;
  if (const size_t colon = host.rfind(':'); colon != host.npos && !host.ends_with(']')) {
    url.port = ParseInteger<uint16_t>(host.substr(colon + 1)).value_or(0);
    host = host.substr(0, colon);
  }
  const bool ipv6 = host.starts_with('[') && host.ends_with(']');
  url.host = ipv6 ? host.substr(1, host.size() - 2) : host;
  if (url.port == 0 || url.host.empty() ||
      !IsMadeOf(url.host, ipv6 ? "0123456789abcdefABCDEF:." : kUnreserved)) {
    return malformed;
  }
  return url;
}

Result<RequestTarget> ParseTarget(std::string_view target) {
  if (!target.starts_with('/')) return Fail(ErrorKind::kInvalid, "the path must start with /");
  RequestTarget parsed;
  const std::string_view path = target.substr(0, target.find('?'));
  if (path != "/") {
    for (const std::string_view segment : Split(path.substr(1), '/')) {
      SONDE_ASSIGN(parsed.segments.emplace_back(), PercentDecode(segment, false));
    }
  }
  if (path.size() == target.size()) return parsed;
  for (const std::string_view pair : Split(target.substr(path.size() + 1), '&')) {
    if (pair.empty()) continue;
    const size_t equals = pair.find('=');
    auto& [key, value] = parsed.query.emplace_back();
    SONDE_ASSIGN(key, PercentDecode(pair.substr(0, equals), true));
    if (equals == pair.npos) continue;
    SONDE_ASSIGN(value, PercentDecode(pair.substr(equals + 1), true));
  }
  return parsed;
}

std::string PercentEncode(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    if (kUnreserved.find(c) != std::string_view::npos) {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<uint8_t>(c));
    }
  }
  return encoded;
}

}  // namespace sonde
