#include "controller/auth/certificates.h"

#include "base/file.h"
#include "base/log.h"

namespace sonde {
namespace {

constexpr Duration kRenewalMargin = std::chrono::days(90);
constexpr Duration kWarningMargin = std::chrono::days(14);
constexpr size_t kMaxPemBytes = size_t{1} << 20;

Result<std::optional<KeyPair>> ReadOperators(const CertificateOptions& options) {
  if (options.certificate_file.empty()) return std::nullopt;
  KeyPair pair;
  SONDE_ASSIGN(pair.certificate,
               ReadFile(options.certificate_file, kMaxPemBytes).Within("--tls-cert"));
  SONDE_ASSIGN(pair.private_key, ReadFile(options.key_file, kMaxPemBytes).Within("--tls-key"));
  SONDE_TRY(MakeServerContext(pair.certificate, pair.private_key)
                .Within(fmt::format("{} with {}", options.certificate_file, options.key_file)));
  return pair;
}

// An expired certificate does not stop a start, as agents that go by the pin need none. But it
// must not replace another.
Result<std::optional<KeyPair>> ReadReplacement(const CertificateOptions& options, WallTime now) {
  SONDE_ASSIGN(auto pair, ReadOperators(options));
  if (!pair) return pair;
  SONDE_ASSIGN(const CertificateFacts facts, DescribeCertificate(pair->certificate));
  if (facts.starts <= now && now < facts.expires) return pair;
  return Fail("{} is valid only from {} to {}", options.certificate_file, FormatTime(facts.starts),
              FormatTime(facts.expires));
}

}  // namespace

Status Certificates::Load(CertificateOptions options, WallTime now) {
  const std::lock_guard lock(change_mutex_);
  if (options.certificate_file.empty() != options.key_file.empty()) {
    return Fail(ErrorKind::kInvalid, "--tls-cert and --tls-key go together; give both");
  }
  options_ = std::move(options);
  SONDE_ASSIGN(auto operators, ReadOperators(options_));
  return Serve(std::move(operators), now);
}

Status Certificates::Replace(WallTime now) {
  const std::lock_guard lock(change_mutex_);
  Result<std::optional<KeyPair>> operators = ReadReplacement(options_, now);
  const Status served = operators ? Serve(*std::move(operators), now) : operators.error();
  if (!served) {
    return Fail(ErrorKind::kConflict, "the old certificate stays in use: {}",
                served.error().message);
  }
  Log(LogLevel::kInfo, "replaced the certificate");
  return {};
}

Status Certificates::PassTime(WallTime now) {
  const std::lock_guard lock(change_mutex_);
  const ServedCertificates served = Current();
  if (!served.context) return {};
  if (served.operators && now >= served.operators->expires - kWarningMargin &&
      std::chrono::abs(now - warned_) >= std::chrono::days(1)) {
    warned_ = now;
    Log(LogLevel::kWarning, "{} is valid only until {}; replace it, and send SIGHUP",
        options_.certificate_file, FormatTime(served.operators->expires));
  }
  // It starts in the future if the clock was ahead when it was issued.
  if (served.own.starts <= now && now < served.own.expires - kRenewalMargin) return {};
  SONDE_TRY(Serve(operators_, now).Within("cannot renew the certificate"));
  Log(LogLevel::kInfo, "renewed the certificate");
  return {};
}

ServedCertificates Certificates::Current() const {
  const std::lock_guard lock(mutex_);
  return served_;
}

Status Certificates::Serve(std::optional<KeyPair> operators, WallTime now) {
  SONDE_ASSIGN(const KeyPair own, IssueServerCertificate(options_.authority, options_.hosts, now));
  ServedCertificates next;
  SONDE_ASSIGN(next.own, DescribeCertificate(own.certificate));
  SONDE_ASSIGN(next.context, MakeServerContext(own.certificate, own.private_key));
  if (operators) {
    SONDE_ASSIGN(next.operators, DescribeCertificate(operators->certificate));
    SONDE_ASSIGN(next.context,
                 MakeServerContext(operators->certificate, operators->private_key, next.context));
  }
  operators_ = std::move(operators);
  const std::lock_guard lock(mutex_);
  served_ = std::move(next);
  return {};
}

}  // namespace sonde
