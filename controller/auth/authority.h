// The controller's certificate authority. Tokens pin it, so it lasts; the certificates that it
// signs can be replaced at any time. Immutable, so threads may share it.
#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"

namespace sonde {

class CredentialStore;

// Both in PEM.
struct KeyPair {
  std::string certificate;
  std::string private_key;
};

struct CertificateFacts {
  std::string fingerprint;  // SHA-256, in hexadecimal.
  WallTime starts;
  WallTime expires;
};

Result<KeyPair> CreateAuthority();

// The stored one, which the first call creates.
Result<KeyPair> LoadAuthority(CredentialStore& store);

// Of the first certificate in `pem`.
Result<CertificateFacts> DescribeCertificate(const std::string& pem);

// A new key, and a certificate for `hosts` (names or IP addresses) followed by the authority's.
Result<KeyPair> IssueServerCertificate(const KeyPair& authority,
                                       const std::vector<std::string>& hosts, WallTime now);

}  // namespace sonde
