// The address of a controller, and request targets.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "net/http.h"

namespace sonde {

struct Url {
  bool tls = true;
  std::string host;  // An IPv6 address has no brackets.
  uint16_t port = 0;
  std::string prefix;  // Empty, or such as "/tools/sonde" behind a reverse proxy.

  std::string Authority() const;  // HOST:PORT
  std::string ToString() const;
};

// Reads https://HOST[:PORT][/PREFIX], or the same with http. Errors are kInvalid.
Result<Url> ParseUrl(std::string_view text);

struct RequestTarget {
  std::vector<std::string> segments;  // "/a/b%2Fc" is {"a", "b/c"}, and "/" is {}.
  HttpFields query;                   // Decoded, in order.
};

// Errors are kInvalid.
Result<RequestTarget> ParseTarget(std::string_view target);

// Errors are kInvalid, and quote `text`.
Result<std::string> PercentDecode(std::string_view text, bool plus_is_space);

// For one path segment, query key or query value.
std::string PercentEncode(std::string_view text);

}  // namespace sonde
