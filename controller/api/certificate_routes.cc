// The routes that show and replace the controller's certificates.
#include "controller/api/json_reading.h"
#include "controller/api/json_writing.h"
#include "controller/api/routes.h"
#include "controller/auth/certificates.h"

namespace sonde {
namespace {

namespace json = boost::json;

json::value CertificateValue(const std::optional<CertificateFacts>& facts) {
  if (!facts) return nullptr;
  return json::object{{"sha256", facts->fingerprint}, {"expires", FormatTime(facts->expires)}};
}

Status GetCertificate(const Call& call) {
  const ServedCertificates served = call.services.certificates.Current();
  return call.Answer(200, JsonLine({{"own", CertificateValue(served.own)},
                                    {"operator", CertificateValue(served.operators)}}));
}

Status PostRenew(const Call& call) {
  SONDE_TRY(ParseEmptyRequest(call.request.body));
  SONDE_TRY(call.services.certificates.Replace(call.services.now()));
  return GetCertificate(call);
}

}  // namespace

std::vector<Route> CertificateRoutes() {
  return {
      {.method = "GET",
       .path = "/api/v1/certificate",
       .role = Role::kAdmin,
       .handle = GetCertificate,
       .success = 200,
       .summary = "Describes the certificates in use"},
      {.method = "POST",
       .path = "/api/v1/certificate/renew",
       .role = Role::kAdmin,
       .handle = PostRenew,
       .success = 200,
       .summary = "Issues a new certificate, and reads the operator's again",
       .audit = "certificate.renew"},
  };
}

}  // namespace sonde
