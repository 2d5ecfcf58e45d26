// The controller's certificate authority. Tokens pin it, so it lasts; the certificates that it
// signs can be replaced at any time. Immutable, so threads may share it.
#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"

namespace sonde {

// Both in PEM.
struct KeyPair {
  std::string certificate;
  std::string private_key;
};

Result<KeyPair> CreateAuthority();

// A new key, and a certificate for `hosts` (names or IP addresses) followed by the authority's.
Result<KeyPair> IssueServerCertificate(const KeyPair& authority,
                                       const std::vector<std::string>& hosts, WallTime now);

}  // namespace sonde
