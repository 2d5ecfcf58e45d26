// The HTTP proxy through which a client reaches its server, by CONNECT. TLS runs from end to end
// inside the tunnel, so the proxy sees no token. No message from here repeats a proxy's password.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "net/url.h"

namespace sonde {

struct Proxy {
  Url url;
  std::optional<std::string> credentials;  // USER:PASSWORD, decoded.
};

// Reads [http://][USER[:PASSWORD]@]HOST[:PORT]. Errors are kInvalid.
Result<Proxy> ParseProxy(std::string_view text);

// Whether `no_proxy` covers `server`. It is a list, with commas, of `*`, domains (with all below
// them), addresses and networks such as 10.0.0.0/8. A domain or an address may have a port.
bool IsExempt(const Url& server, std::string_view no_proxy);

// `option` is the value of --proxy: a proxy, "none", or empty for https_proxy and no_proxy from the
// environment, in either case of letters. Those do not apply to loopback. Errors are kInvalid.
Result<std::optional<Proxy>> ChooseProxy(const Url& server, std::string_view option);

// The bytes that ask for a tunnel.
std::string TunnelRequest(const Proxy& proxy, const Url& server);

// Whether the tunnel is open, given what the proxy has sent so far. A refusal is kUnavailable,
// since it says nothing about the server and may be mended at the proxy.
Result<bool> IsTunnelOpen(const Proxy& proxy, std::string received);

}  // namespace sonde
