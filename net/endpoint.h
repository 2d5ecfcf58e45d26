// Which server a client talks to, how it knows that server, and what it proves itself with.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "net/proxy.h"
#include "net/url.h"

namespace sonde {

struct Trust {
  // The server's certificate must chain to a CA with this pin, which the server sends along.
  // Validity dates and the host name are ignored, so a wrong clock or a new address breaks nothing.
  std::string pin;
  // A PEM file of roots, or "system". When set it replaces the pin, and dates and host name count.
  std::string ca;
};

// A client sends nothing until it trusts the server, and uses plain HTTP only to a loopback
// address. Its errors have these kinds:
//   kUnavailable  the server cannot be reached, or went away, or does not speak the protocol
//   kConflict     the server is not the trusted one: a wrong pin, or a certificate that fails --ca
//   kDenied       the server refused the credential
//   kInvalid      the endpoint cannot work: an unreadable CA file, or plain HTTP to another host
struct Endpoint {
  Url url;
  Trust trust;
  std::string token;  // Sent after "Bearer", unless empty.
  std::optional<Proxy> proxy;
};

// From the values of --controller, --token, --ca and --proxy. The last two may be empty; see
// ChooseProxy. Errors are kInvalid.
Result<Endpoint> MakeEndpoint(std::string_view url, std::string_view token, std::string_view ca,
                              std::string_view proxy = "");

// The SHA-256 of the public key (SubjectPublicKeyInfo) of the first certificate, in hexadecimal.
Result<std::string> PinOfCertificate(std::string_view pem);

}  // namespace sonde
