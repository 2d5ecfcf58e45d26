#include "controller/api/authentication.h"

#include "controller/api/browser_headers.h"
#include "controller/auth/sign_in_limit.h"
#include "controller/auth/tickets.h"

namespace sonde {

Result<SignIn> AuthenticateRequest(Services& services, const HttpRequest& head) {
  if (const auto token = BearerToken(head)) {
    return services.credentials.Authenticate(*token, services.now());
  }
  const auto cookie = FindCookie(head, services.credentials.pin());
  if (!cookie) return SignIn{SignIn::Verdict::kAbsent, std::string(kSendToken)};
  // Another origin cannot add a header without a preflight, which is never granted.
  if (head.method != "GET" && !FindHeader(head.headers, "Sonde-Console")) {
    return Fail(ErrorKind::kDenied, "a change by cookie needs the header \"Sonde-Console: 1\"");
  }
  return Tickets(services.store, services.credentials)
      .Present(TicketKind::kCookie, *cookie, services.now());
}

HttpResponse RefuseSignIn(Services& services, const HttpRequest& head, const SignIn& sign_in) {
  // 403 tells an agent not to try its join token.
  if (sign_in.verdict == SignIn::Verdict::kRevokedAgent)
    return ProblemResponse(403, sign_in.refusal);
  // Only guesses are limited, so a neighbour behind the same address cannot lock anyone out.
  const std::optional<Duration> wait = sign_in.verdict == SignIn::Verdict::kUnknown
                                           ? services.sign_ins.CountFailure(head.peer, BootNow())
                                           : std::nullopt;
  if (!wait) return ProblemResponse(401, sign_in.refusal);
  const int64_t seconds = std::chrono::ceil<std::chrono::seconds>(*wait).count();
  HttpResponse response = ProblemResponse(
      429,
      fmt::format(
          "too many unknown tokens have come from this address; check yours, and try again in {} s",
          seconds));
  response.headers.emplace_back("Retry-After", std::to_string(seconds));
  return response;
}

}  // namespace sonde
