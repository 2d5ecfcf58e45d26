// The routes by which a browser gets and gives up its cookie.
#include "controller/api/authentication.h"
#include "controller/api/browser_headers.h"
#include "controller/api/json_reading.h"
#include "controller/api/json_writing.h"
#include "controller/api/routes.h"
#include "controller/api/token_json.h"
#include "controller/auth/audit.h"
#include "controller/auth/tickets.h"

namespace sonde {
namespace {

namespace json = boost::json;

constexpr std::string_view kSignInAction = "console.sign_in";
constexpr size_t kMaxSignInBytes = 4096;

const std::vector<Parameter>& SignInFields() {
  static const std::vector<Parameter> kFields = {
      {"token", "string", "A viewer's, an operator's or an admin's"},
      {"code", "string", "That of a one-time link, in place of a token"}};
  return kFields;
}

Tickets TicketsOf(const Call& call) { return {call.services.store, call.services.credentials}; }

Status EndPresentCookie(const Call& call) {
  const auto cookie = FindCookie(call.request, call.services.credentials.pin());
  if (!cookie) return {};
  return TicketsOf(call).EndCookie(*cookie);
}

// The cookie and its audit entry, both or neither.
Result<IssuedTicket> BeginSignIn(const Call& call, const Caller& caller, std::string_view by,
                                 WallTime now) {
  CredentialStore& store = call.services.store.credentials();
  AuditEntry entry = EntryOf(caller, kSignInAction, caller.token_id, fmt::format("by={}", by), now);
  entry.status = 200;
  IssuedTicket cookie;
  SONDE_TRY(store.Transact([&]() -> Status {
    SONDE_TRY(store.audit().Add(entry));
    SONDE_TRY(EndPresentCookie(call));
    SONDE_ASSIGN(cookie, TicketsOf(call).Issue(TicketKind::kCookie, caller, now));
    return {};
  }));
  return cookie;
}

Status PostSignIn(const Call& call) {
  SONDE_ASSIGN(const json::object request, ParseObject(call.request.body, SignInFields()));
  const std::optional<std::string> token = TextOf(request, "token");
  const std::optional<std::string> code = TextOf(request, "code");
  if (token.has_value() == code.has_value()) {
    return Fail(ErrorKind::kInvalid, "give either \"token\" or \"code\"");
  }
  SONDE_ASSIGN(const bool secure, NeedsSecureCookie(call.request));
  Credentials& credentials = call.services.credentials;
  const WallTime now = call.services.now();
  SONDE_ASSIGN(SignIn sign_in,
               token ? credentials.Authenticate(*token, now)
                     : TicketsOf(call).Present(TicketKind::kLink, code.value_or(""), now));
  if (sign_in.verdict != SignIn::Verdict::kAccepted) {
    call.responder->Send(RefuseSignIn(call.services, call.request, sign_in));
    return {};
  }
  if (!Permits(sign_in.caller.role, Role::kViewer)) {
    return Fail(ErrorKind::kDenied,
                "an agent's token cannot sign in; use a viewer's, an operator's or an admin's");
  }
  sign_in.caller.address = call.request.peer;
  SONDE_ASSIGN(const TokenRecord record, credentials.Find(sign_in.caller.token_id));
  SONDE_ASSIGN(const IssuedTicket cookie,
               BeginSignIn(call, sign_in.caller, token ? "token" : "link", now));
  return call.Answer(200, JsonLine(TokenObject(record, now)),
                     SetCookie(credentials.pin(), cookie.secret, cookie.expires - now, secure));
}

Status PostSignOut(const Call& call) {
  SONDE_TRY(ParseEmptyRequest(call.request.body));
  SONDE_TRY(EndPresentCookie(call));
  SONDE_ASSIGN(const bool secure, NeedsSecureCookie(call.request));
  return call.Answer(200, "{\"signed_in\":false}\n",
                     SetCookie(call.services.credentials.pin(), "", Duration(0), secure));
}

Status PostSignInLink(const Call& call) {
  SONDE_TRY(ParseEmptyRequest(call.request.body));
  // Or a cookie could renew itself for ever.
  if (!BearerToken(call.request)) {
    return Fail(ErrorKind::kDenied, "a link needs the token itself; run `sonde console`");
  }
  SONDE_ASSIGN(const IssuedTicket link,
               TicketsOf(call).Issue(TicketKind::kLink, call.caller, call.services.now()));
  return call.Answer(201, JsonLine({{"code", link.secret}, {"expires", FormatTime(link.expires)}}));
}

}  // namespace

std::vector<Route> SignInRoutes() {
  return {
      {.method = "POST",
       .path = "/api/v1/sign-in",
       .role = std::nullopt,
       .handle = PostSignIn,
       .success = 200,
       .summary = "Exchanges a token or a link's code for the console's cookie",
       .body = SignInFields(),
       .audit = kSignInAction,
       .max_body = kMaxSignInBytes},
      {.method = "POST",
       .path = "/api/v1/sign-out",
       .role = Role::kViewer,
       .handle = PostSignOut,
       .success = 200,
       .summary = "Ends the cookie that the request carries",
       .audit = "console.sign_out"},
      {.method = "POST",
       .path = "/api/v1/sign-in-links",
       .role = Role::kViewer,
       .handle = PostSignInLink,
       .success = 201,
       .summary = "Makes a code that signs in once, as the caller's token",
       .audit = "console.link"},
  };
}

}  // namespace sonde
