#include "controller/api/router.h"

#include "base/text.h"
#include "controller/api/agent_link.h"
#include "controller/api/audited_call.h"
#include "controller/api/responses.h"
#include "controller/api/routes.h"
#include "controller/auth/credentials.h"
#include "controller/auth/sign_in_limit.h"
#include "net/url.h"
#include "schema/link_message.h"

namespace sonde {
namespace {

struct Match {
  const Route* route = nullptr;
  std::string id;
  std::string methods;  // Those of every route with this path.
};

// The path's {id}, which is empty if it has none.
std::optional<std::string> MatchPath(std::string_view path,
                                     const std::vector<std::string>& segments) {
  const std::vector<std::string_view> parts = Split(path.substr(1), '/');
  if (parts.size() != segments.size()) return std::nullopt;
  std::string id;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i] == "{id}") {
      id = segments[i];
    } else if (parts[i] != segments[i]) {
      return std::nullopt;
    }
  }
  return id;
}

Match FindRoute(std::string_view method, const std::vector<std::string>& segments) {
  Match match;
  for (const Route& route : Routes()) {
    const std::optional<std::string> id = MatchPath(route.path, segments);
    if (!id) continue;
    match.methods.append(match.methods.empty() ? "" : ", ").append(route.method);
    if (route.method != method) continue;
    match.route = &route;
    match.id = *id;
  }
  return match;
}

HttpResponse NoRoute(const Match& match) {
  if (match.methods.empty()) {
    return ProblemResponse(404, "there is no such route; /api/v1/openapi.json lists them");
  }
  HttpResponse response = ProblemResponse(405, "this route takes only " + match.methods);
  response.headers.emplace_back("Allow", match.methods);
  return response;
}

Status CheckRole(Role held, Role needed) {
  if (Permits(held, needed)) return {};
  if (held == Role::kAgent) {
    return Fail(ErrorKind::kDenied, "an agent's token cannot use the API; this needs the {} role",
                NameOf(needed));
  }
  return Fail(ErrorKind::kDenied, "this needs the {} role, and the token has the {} role",
              NameOf(needed), NameOf(held));
}

HttpResponse Refuse(Services& services, const HttpRequest& head, const SignIn& sign_in) {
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

// Makes the call's answer a 401 if its token lapses first.
void HoldLease(Call& call) {
  struct Held {
    std::shared_ptr<Responder> responder;
    Lease lease;
  };
  const auto end = [responder = call.responder](const std::string& why) {
    responder->Send(ProblemResponse(401, why));
  };
  const auto held = std::make_shared<Held>(
      Held{call.responder, call.services.credentials.leases().Hold(
                               {call.caller.secret_hash, call.caller.expires, end})});
  call.responder = std::shared_ptr<Responder>(held, held->responder.get());
}

Status Handle(const Route& route, Call& call) {
  if (route.role) {
    // A change that has begun goes on, so its caller should hear how it ended.
    if (route.audit.empty()) HoldLease(call);
    // Again, since a body can take long to arrive.
    SONDE_ASSIGN(const SignIn sign_in,
                 call.services.credentials.Authenticate(BearerToken(call.request).value_or(""),
                                                        call.services.now()));
    if (sign_in.verdict != SignIn::Verdict::kAccepted) {
      call.responder->Send(ProblemResponse(401, sign_in.refusal));
      return {};
    }
  }
  if (!route.audit.empty()) SONDE_TRY(BeginAudit(route, call));
  return route.handle(call);
}

Result<Admission> Decide(Services& services, const HttpRequest& head) {
  SONDE_ASSIGN(const RequestTarget target, ParseTarget(head.target));
  const Match match = FindRoute(head.method, target.segments);
  const Route* route = match.route;
  Call call{.services = services, .id = match.id};

  // Before anything else, so that a stranger does not even learn which routes there are.
  if (route == nullptr || route->role) {
    const std::optional<std::string_view> token = BearerToken(head);
    if (!token) return ProblemResponse(401, "send a token, as in \"Authorization: Bearer TOKEN\"");
    SONDE_ASSIGN(const SignIn sign_in, services.credentials.Authenticate(*token, services.now()));
    if (sign_in.verdict != SignIn::Verdict::kAccepted) return Refuse(services, head, sign_in);
    call.caller = sign_in.caller;
    call.caller.address = head.peer;
  }
  if (route == nullptr) return NoRoute(match);
  if (route->role) SONDE_TRY(CheckRole(call.caller.role, *route->role));

  for (const auto& [name, value] : target.query) {
    SONDE_TRY(CheckName("parameter", name, route->query));
    if (!call.query.emplace(name, value).second) {
      return Fail(ErrorKind::kInvalid, "the parameter {} is given twice", Quote(name));
    }
  }
  if (route->handle == nullptr) {
    return AcceptWebSocket{MakeAgentLink(services, call.caller), link::kMaxMessageBytes};
  }
  const auto handle = [route, call](HttpRequest request,
                                    std::shared_ptr<Responder> responder) mutable {
    // Moved out, so that the responder does not outlive its answer.
    Call admitted = std::move(call);
    admitted.request = std::move(request);
    admitted.responder = std::move(responder);
    const Status handled = Handle(*route, admitted);
    if (!handled) admitted.responder->Send(ErrorResponse(handled.error()));
  };
  return AcceptRequest{handle, route->role ? route->max_body : 0, route->cost == Cost::kHeavy,
                       route->too_long_advice};
}

}  // namespace

Admission Admit(Services& services, const HttpRequest& head) {
  Result<Admission> admission = Decide(services, head);
  if (!admission) return ErrorResponse(admission.error());
  return *std::move(admission);
}

}  // namespace sonde
