// The certificates that the controller serves, and their replacement while it runs. Connections
// that are open are not affected. Any thread may call it.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "controller/auth/authority.h"
#include "net/tls.h"

namespace sonde {

struct CertificateOptions {
  KeyPair authority;
  std::vector<std::string> hosts;  // For the certificate that the authority signs.
  // The operator's own, for clients that do not go by the pin. Both paths or neither.
  std::string certificate_file;
  std::string key_file;
};

struct ServedCertificates {
  TlsContext context;  // Null until Load has succeeded.
  CertificateFacts own;
  std::optional<CertificateFacts> operators;
};

class Certificates {
 public:
  // Issues the first certificate, and reads the operator's.
  Status Load(CertificateOptions options, WallTime now);

  // Issues a new one, and reads the operator's again. Nothing changes if either fails.
  Status Replace(WallTime now);

  // Renews our own when it is due, and warns daily when the operator's is about to expire.
  Status PassTime(WallTime now);

  ServedCertificates Current() const;

 private:
  Status Serve(std::optional<KeyPair> operators, WallTime now);

  // Held while files are read, which must not hold up a handshake.
  std::mutex change_mutex_;
  CertificateOptions options_;
  std::optional<KeyPair> operators_;
  WallTime warned_;

  mutable std::mutex mutex_;
  ServedCertificates served_;
};

}  // namespace sonde
