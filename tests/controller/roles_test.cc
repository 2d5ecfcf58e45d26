// Who may use which route, tried on a real server over TLS.
#include <map>

#include "controller/api/router.h"
#include "controller/api/routes.h"
#include "controller/auth/certificates.h"
#include "controller/auth/sign_in_limit.h"
#include "controller/store/audit_store.h"
#include "controller/store/sqlite_store.h"
#include "net/http_client.h"
#include "net/token.h"
#include "tests/controller/rig.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

// What each of these gets: no token, a join token, an enrolled agent, a viewer, an operator and an
// admin. 0 is any answer but a refusal.
using Answers = std::vector<int>;

std::map<std::string, Answers> ExpectedAnswers() {
  const Answers anyone = {0, 0, 0, 0, 0, 0};
  const Answers agents = {401, 0, 0, 403, 403, 403};
  const Answers viewers = {401, 403, 403, 0, 0, 0};
  const Answers operators = {401, 403, 403, 403, 0, 0};
  const Answers admins = {401, 403, 403, 403, 403, 0};
  return {
      {"GET /healthz", anyone},
      {"GET /api/v1/link", agents},
      {"GET /api/v1/openapi.json", viewers},
      {"GET /api/v1/whoami", viewers},
      {"POST /api/v1/sign-in", anyone},
      {"POST /api/v1/sign-out", viewers},
      {"POST /api/v1/sign-in-links", viewers},
      {"GET /api/v1/agents", viewers},
      {"GET /api/v1/agents/{id}/processes", viewers},
      {"GET /api/v1/sessions", viewers},
      {"GET /api/v1/sessions/{id}", viewers},
      {"GET /api/v1/sessions/{id}/profile", viewers},
      {"GET /api/v1/sessions/{id}/top", viewers},
      {"POST /api/v1/sessions", operators},
      {"POST /api/v1/sessions/{id}/cancel", operators},
      {"GET /metrics", viewers},
      {"GET /api/v1/agents/{id}", viewers},
      {"DELETE /api/v1/agents/{id}", admins},
      {"GET /api/v1/sessions/{id}/tree", viewers},
      {"GET /api/v1/sessions/{id}/labels", viewers},
      {"GET /api/v1/sessions/{id}/timeline", viewers},
      {"GET /api/v1/sessions/{id}/refinements", viewers},
      {"POST /api/v1/sessions/{id}/refine", operators},
      {"GET /api/v1/sessions/{id}/diff", viewers},
      {"GET /api/v1/profile", viewers},
      {"GET /api/v1/top", viewers},
      {"GET /api/v1/tree", viewers},
      {"POST /api/v1/imports", operators},
      {"POST /api/v1/spool-imports", operators},
      {"GET /api/v1/schedules", viewers},
      {"GET /api/v1/schedules/{id}", viewers},
      {"POST /api/v1/schedules", operators},
      {"DELETE /api/v1/schedules/{id}", operators},
      {"POST /api/v1/schedules/{id}/pause", operators},
      {"POST /api/v1/schedules/{id}/resume", operators},
      {"GET /api/v1/triggers", viewers},
      {"GET /api/v1/triggers/{id}", viewers},
      {"POST /api/v1/triggers", operators},
      {"DELETE /api/v1/triggers/{id}", operators},
      {"POST /api/v1/triggers/{id}/pause", operators},
      {"POST /api/v1/triggers/{id}/resume", operators},
      {"GET /api/v1/tokens", admins},
      {"POST /api/v1/tokens", admins},
      {"POST /api/v1/tokens/{id}/revoke", admins},
      {"POST /api/v1/agents/{id}/revoke", admins},
      {"GET /api/v1/audit", admins},
      {"GET /api/v1/certificate", admins},
      {"POST /api/v1/certificate/renew", admins},
  };
}

std::string TitleOf(const Route& route) { return fmt::format("{} {}", route.method, route.path); }

struct Served {
  Served() {
    Must(services.certificates.Load({authority, {"localhost"}}, WallNow()));
    services.sign_ins.SetFailuresPerMinute(0);
    server =
        Must(Server::Start({.listen = "127.0.0.1:0",
                            .tls = [this] { return services.certificates.Current().context; },
                            .admit = [this](const auto& head) { return Admit(services, head); }}));
  }

  IssuedToken Issue(Role role, TokenLimits limits = {}) const {
    return Must(services.credentials.Issue(role, "", WallNow(), std::move(limits)));
  }

  // Gives the agent's own token.
  std::string Enrol(const std::string& id) const {
    const std::string secret = NewSecret();
    Must(store->fleet().ConnectAgent(
        {.secret_hash = HashSecret(secret), .join_token_id = "agent", .new_id = id}));
    return FormatToken({secret, pin});
  }

  int Ask(const Route& route, const std::string& token, const std::string& body = "") const {
    HttpRequest request{
        .method = std::string(route.method), .target = std::string(route.path), .body = body};
    if (const size_t id = request.target.find("{id}"); id != std::string::npos) {
      request.target.replace(id, 4, "x");
    }
    const Endpoint endpoint{
        Must(ParseUrl(fmt::format("https://127.0.0.1:{}", server->port()))), {pin}, token};
    const int status = Must(Fetch(endpoint, request)).status;
    return status == 401 || status == 403 || status == 429 ? status : 0;
  }

  const KeyPair authority = Must(CreateAuthority());
  const std::string pin = Must(PinOfCertificate(authority.certificate));
  TemporaryDirectory directory;
  std::unique_ptr<Store> store = Must(OpenSqliteStore(directory / "controller.db"));
  Services services{*store, pin};
  std::unique_ptr<Server> server;
};

TEST_CASE_METHOD(Served, "every route admits just the roles that it should") {
  const std::vector<std::string> tokens = {"",
                                           Issue(Role::kAgent).text,
                                           Enrol("web"),
                                           Issue(Role::kViewer).text,
                                           Issue(Role::kOperator).text,
                                           Issue(Role::kAdmin).text};
  std::map<std::string, Answers> expected = ExpectedAnswers();
  for (const Route& route : Routes()) {
    INFO(TitleOf(route) << "; a new route needs a line in ExpectedAnswers");
    Answers actual(tokens.size());
    for (size_t i = 0; i < tokens.size(); ++i) actual[i] = Ask(route, tokens[i]);
    CHECK(actual == expected[TitleOf(route)]);
    expected.erase(TitleOf(route));
  }
  for (const auto& [title, answers] : expected) FAIL_CHECK("there is no route " << title);
}

TEST_CASE_METHOD(Served, "no route takes a token that is unknown, expired or revoked") {
  std::vector<std::string> tokens = {"nonsense", FormatToken({NewSecret(), pin})};
  tokens.push_back(FormatToken({Must(ParseToken(Issue(Role::kAdmin).text)).secret, NewSecret()}));
  for (const Role role : {Role::kAgent, Role::kViewer, Role::kOperator, Role::kAdmin}) {
    tokens.push_back(Issue(role, {.expires = WallNow()}).text);
    const IssuedToken revoked = Issue(role);
    Must(services.credentials.RevokeToken(revoked.record.id, false, WallNow()));
    tokens.push_back(revoked.text);
  }
  const std::string agent = Enrol("stolen");
  Must(services.credentials.RevokeAgent("stolen", WallNow()));
  for (const Route& route : Routes()) {
    if (route.path == "/healthz" || route.path == "/api/v1/sign-in") continue;
    INFO(TitleOf(route));
    for (const std::string& token : tokens) CHECK(Ask(route, token) == 401);
    CHECK(Ask(route, agent) == 403);
  }
}

TEST_CASE_METHOD(Served, "every route that changes something leaves an audit entry") {
  const IssuedToken admin = Issue(Role::kAdmin);
  for (const Route& route : Routes()) {
    if (route.method == "GET") continue;
    INFO(TitleOf(route));
    REQUIRE_FALSE(route.audit.empty());
    const bool signs_in = route.path == "/api/v1/sign-in";
    Ask(route, admin.text, signs_in ? fmt::format(R"({{"token": "{}"}})", admin.text) : "");
    const AuditEntry entry = Must(store->credentials().audit().List({}, INT64_MAX, 1)).at(0);
    CHECK(entry.action == route.audit);
    CHECK(entry.token_id == admin.record.id);
    CHECK(entry.address == "127.0.0.1");
    CHECK(entry.status.has_value());
  }
}

}  // namespace
}  // namespace sonde
