// The controller's settings for certificates and sign-ins, and putting them into effect. For the
// main thread.
#pragma once

#include <string>
#include <vector>

#include "controller/api/services.h"
#include "controller/auth/authority.h"
#include "controller/auth/sign_in_limit.h"

namespace sonde {

class Command;

struct TrustOptions {
  std::string tls_cert;
  std::string tls_key;
  std::vector<std::string> tls_names;
  int64_t sign_in_failures = kDefaultSignInFailures;
};

void AddTrustOptions(Command& command, TrustOptions* options);

// `hosts` are the names that the certificate has in any case.
Status SetUpTrust(Services& services, const TrustOptions& options, const KeyPair& authority,
                  std::vector<std::string> hosts);

// For SIGHUP. How it went is in the log and the audit log.
void ReplaceCertificates(Services& services);

}  // namespace sonde
