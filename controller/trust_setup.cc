#include "controller/trust_setup.h"

#include <algorithm>
#include <cctype>

#include "base/command_line.h"
#include "base/log.h"
#include "base/text.h"
#include "controller/auth/audit.h"
#include "controller/auth/certificates.h"

namespace sonde {
namespace {

bool IsHost(const std::string& name) {
  return !name.empty() && name.size() <= 253 && std::ranges::count(name, ':') != 1 &&
         std::ranges::all_of(name, [](unsigned char letter) {
           return std::isalnum(letter) != 0 ||
                  std::string_view(".-_:*").find(letter) != std::string_view::npos;
         });
}

}  // namespace

void AddTrustOptions(Command& command, TrustOptions* options) {
  command.SetGroup("Trust");
  command.AddOption("--tls-name", "HOST", &options->tls_names,
                    "Another name or address for its certificate");
  command.AddOption("--tls-cert", "FILE", &options->tls_cert,
                    "Your own certificate chain, in PEM; SIGHUP reads it again");
  command.AddOption("--tls-key", "FILE", &options->tls_key, "Its private key");
  command.AddInteger("--sign-in-failures", &options->sign_in_failures, 0, 1'000'000,
                     "Unknown tokens a minute from one address; 0 is no limit");
  command.SetGroup("");
}

Status SetUpTrust(Services& services, const TrustOptions& options, const KeyPair& authority,
                  std::vector<std::string> hosts) {
  for (const std::string& name : options.tls_names) {
    if (!IsHost(name)) {
      return Fail(ErrorKind::kInvalid,
                  "--tls-name takes a host name or an address without a port, not {}", Quote(name));
    }
    hosts.push_back(name);
  }
  services.sign_ins.SetFailuresPerMinute(options.sign_in_failures);
  return services.certificates.Load(
      {authority, std::move(hosts), options.tls_cert, options.tls_key}, services.now());
}

void ReplaceCertificates(Services& services) {
  const Status replaced = services.certificates.Replace(services.now());
  if (!replaced) Log(LogLevel::kError, "{}", replaced.error().message);
  AuditEntry entry = EntryOf({}, "certificate.renew", "", "SIGHUP", services.now());
  entry.status = replaced ? 200 : 409;
  const Result<int64_t> stored = services.store.credentials().audit().Add(entry);
  if (!stored) Log(LogLevel::kError, "cannot write an audit entry: {}", stored.error().message);
}

}  // namespace sonde
