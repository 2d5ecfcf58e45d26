// The console's files and its sign-in, tried on a real server as a browser would.
#include <atomic>
#include <thread>

#include "base/file.h"
#include "controller/api/router.h"
#include "controller/api/routes.h"
#include "controller/auth/certificates.h"
#include "controller/auth/credentials.h"
#include "controller/auth/sign_in_limit.h"
#include "controller/store/audit_store.h"
#include "controller/store/sqlite_store.h"
#include "net/http_client.h"
#include "tests/support/files.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using std::chrono::hours;
using std::chrono::minutes;

std::string HeaderOf(const HttpResponse& response, std::string_view name) {
  return std::string(FindHeader(response.headers, name).value_or(""));
}

// NAME=VALUE, as a browser sends it back.
std::string CookieOf(const HttpResponse& response) {
  REQUIRE(response.status == 200);
  const std::string header = HeaderOf(response, "Set-Cookie");
  return header.substr(0, header.find(';'));
}

struct Console {
  Console() { Restart(); }

  void Restart() {
    server.reset();
    services.reset();
    store.reset();
    store = Must(OpenSqliteStore(directory / "controller.db"));
    services = std::make_unique<Services>(*store, pin, [this] { return now.load(); });
    Must(services->certificates.Load({authority, {"localhost"}}, WallNow()));
    server =
        Must(Server::Start({.listen = "127.0.0.1:0",
                            .tls = [this] { return services->certificates.Current().context; },
                            .admit = [this](const auto& head) { return Admit(*services, head); }}));
  }

  void Pass(Duration time) { now = now.load() + time; }

  IssuedToken Issue(Role role, TokenLimits limits = {}) const {
    return Must(services->credentials.Issue(role, "", now, std::move(limits)));
  }

  std::string Origin(bool tls = false) const {
    return fmt::format("{}://127.0.0.1:{}", tls ? "https" : "http", server->port());
  }

  Endpoint To(const std::string& token = "", bool tls = false) const {
    return {Must(ParseUrl(Origin(tls))), {pin}, token};
  }

  HttpResponse Send(const HttpRequest& request, const std::string& token = "") const {
    return Must(Fetch(To(token), request));
  }

  static HttpRequest SignInRequest(std::string_view field, const std::string& secret,
                                   HttpFields headers = {}) {
    return {"POST", "/api/v1/sign-in", std::move(headers),
            fmt::format(R"({{"{}": "{}"}})", field, secret)};
  }

  HttpResponse SignInBy(std::string_view field, const std::string& secret,
                        HttpFields headers = {}) const {
    return Send(SignInRequest(field, secret, std::move(headers)));
  }

  std::string Cookie(Role role) const { return CookieOf(SignInBy("token", Issue(role).text)); }

  HttpResponse WhoAmI(const std::string& cookie, HttpFields headers = {}) const {
    headers.emplace_back("Cookie", cookie);
    return Send({"GET", "/api/v1/whoami", std::move(headers)});
  }

  HttpResponse Post(const std::string& path, const std::string& cookie,
                    const std::string& body = "") const {
    return Send({"POST", "/api/v1" + path, {{"Cookie", cookie}, {"Sonde-Console", "1"}}, body});
  }

  std::string LinkCode(const IssuedToken& token) const {
    const HttpResponse link = Send({"POST", "/api/v1/sign-in-links"}, token.text);
    REQUIRE(link.status == 201);
    return link.body.substr(link.body.find(R"("code":")") + 8, 64);
  }

  const KeyPair authority = Must(CreateAuthority());
  const std::string pin = Must(PinOfCertificate(authority.certificate));
  std::atomic<WallTime> now = WallNow();
  TemporaryDirectory directory;
  std::unique_ptr<Store> store;
  std::unique_ptr<Services> services;
  std::unique_ptr<Server> server;
};

TEST_CASE_METHOD(Console, "anyone gets the console's files, under a strict policy") {
  const HttpFields files = {
      {"/", "text/html"}, {"/console.js", "text/javascript"}, {"/console.css?a", "text/css"}};
  for (const auto& file : files) {
    INFO(file.first);
    // As when a link in a chat is followed.
    const HttpResponse got = Send({"GET", file.first, {{"Sec-Fetch-Site", "cross-site"}}});
    CHECK(got.status == 200);
    CHECK_FALSE(got.body.empty());
    CHECK(HeaderOf(got, "Content-Type").starts_with(file.second));
    CHECK(HeaderOf(got, "X-Content-Type-Options") == "nosniff");
    CHECK(HeaderOf(got, "Referrer-Policy") == "no-referrer");
    CHECK_THAT(HeaderOf(got, "Content-Security-Policy"),
               Has("default-src 'none'") && Has("frame-ancestors 'none'") && !Has("unsafe"));
    CHECK(Send({"GET", file.first, {{"If-None-Match", HeaderOf(got, "ETag")}}}).status == 304);
    CHECK(Send({"GET", file.first, {{"If-None-Match", "\"old\""}}}).body == got.body);
  }
  CHECK_THAT(Send({"GET", "/"}).body, Has("console.js"));
  CHECK(Send({"GET", "/viewer.js"}).status == 401);
}

TEST_CASE_METHOD(Console, "an answer of the API is not cached, sniffed or run") {
  const std::string token = Issue(Role::kViewer).text;
  for (const std::string path : {"/api/v1/whoami", "/metrics", "/api/v1/nothing"}) {
    const HttpResponse got = Send({"GET", path}, token);
    CHECK(HeaderOf(got, "Cache-Control") == "no-store");
    CHECK(HeaderOf(got, "X-Content-Type-Options") == "nosniff");
    if (got.status == 200) CHECK_THAT(HeaderOf(got, "Content-Security-Policy"), Has("sandbox"));
  }
}

TEST_CASE_METHOD(Console, "a cookie has its token's role, and a secret that is stored nowhere") {
  const IssuedToken viewer = Issue(Role::kViewer);
  const HttpResponse answer = SignInBy("token", viewer.text);
  CHECK_THAT(answer.body, Has(viewer.record.id));
  CHECK_THAT(HeaderOf(answer, "Set-Cookie"), Has("; HttpOnly") && Has("; SameSite=Strict") &&
                                                 Has("Max-Age=43200;") && !Has("Path"));
  const std::string cookie = CookieOf(answer);
  CHECK_THAT(WhoAmI("other=1; " + cookie + "; more=2").body, Has(R"("role":"viewer")"));
  CHECK(Post("/sessions", cookie, "{}").status == 403);

  const std::string secret = cookie.substr(cookie.find('=') + 1);
  CHECK_THAT(viewer.text, !Has(secret));
  CHECK(Send({"GET", "/api/v1/whoami"}, secret).status == 401);
  CHECK(SignInBy("code", secret).status == 401);
  for (const std::string name : {"controller.db", "controller.db-wal"}) {
    CHECK(Must(ReadFile(directory / name)).find(secret) == std::string::npos);
  }
}

TEST_CASE_METHOD(Console, "the cookie is Secure unless the browser uses plain HTTP to loopback") {
  const std::string token = Issue(Role::kViewer).text;
  // The proxy, if any, has rewritten Host and speaks plain HTTP.
  const auto from = [&](const std::string& origin) {
    return SignInBy("token", token, {{"Origin", origin}, {"Sec-Fetch-Site", "same-origin"}});
  };
  for (const std::string origin : {"http://127.0.0.1:1", "http://localhost", "http://[::1]:80"}) {
    CHECK_THAT(HeaderOf(from(origin), "Set-Cookie"), Has("HttpOnly") && !Has("Secure"));
  }
  CHECK_THAT(HeaderOf(from("https://tools.example"), "Set-Cookie"), Has("; Secure"));
  CHECK_THAT(from("http://tools.example").body, Has("needs https://"));
  CHECK_THAT(HeaderOf(Must(Fetch(To("", true), SignInRequest("token", token))), "Set-Cookie"),
             Has("; Secure"));
}

TEST_CASE_METHOD(Console, "two controllers on one host keep their cookies apart") {
  const Console other;
  const std::string both = Cookie(Role::kViewer) + "; " + other.Cookie(Role::kAdmin);
  CHECK_THAT(WhoAmI(both).body, Has(R"("role":"viewer")"));
  CHECK_THAT(other.WhoAmI(both).body, Has(R"("role":"admin")"));
}

TEST_CASE_METHOD(Console, "a cookie survives a restart, and ends after twelve hours") {
  const std::string cookie = Cookie(Role::kViewer);
  Restart();
  Pass(hours(12) - minutes(1));
  CHECK(WhoAmI(cookie).status == 200);
  Pass(minutes(1));
  CHECK(WhoAmI(cookie).status == 401);
}

TEST_CASE_METHOD(Console, "signing out, or in again, ends that cookie alone") {
  const std::string token = Issue(Role::kViewer).text;
  const std::string first = CookieOf(SignInBy("token", token));
  const std::string second = CookieOf(SignInBy("token", token));
  CHECK_THAT(HeaderOf(Post("/sign-out", first), "Set-Cookie"), Has("=; Max-Age=0;"));
  CHECK(WhoAmI(first).status == 401);
  CHECK(WhoAmI(second).status == 200);
  CHECK(WhoAmI(CookieOf(SignInBy("token", token, {{"Cookie", second}}))).status == 200);
  CHECK(WhoAmI(second).status == 401);
}

TEST_CASE_METHOD(Console, "cookies and links end with their token") {
  const IssuedToken token = Issue(Role::kAdmin, {.expires = now.load() + minutes(5)});
  const std::string cookie = CookieOf(SignInBy("token", token.text));
  const std::string code = LinkCode(token);
  std::string why = "expired";
  SECTION("when it expires") { Pass(minutes(5)); }
  SECTION("when it is revoked") {
    Must(services->credentials.RevokeToken(token.record.id, false, now));
    why = "revoked";
  }
  for (const HttpResponse& refusal :
       {WhoAmI(cookie), SignInBy("code", code), SignInBy("token", token.text)}) {
    CHECK(refusal.status == 401);
    CHECK_THAT(refusal.body, Has(why));
  }
}

TEST_CASE_METHOD(Console, "a link has its maker's role, and lasts fifteen minutes") {
  const IssuedToken maker = Issue(Role::kOperator);
  const std::string early = LinkCode(maker);
  const std::string late = LinkCode(maker);
  Pass(minutes(14));
  const std::string cookie = CookieOf(SignInBy("code", early));
  CHECK(WhoAmI(cookie.substr(0, cookie.find('=') + 1) + late).status == 401);
  Pass(minutes(1));
  CHECK_THAT(SignInBy("code", late).body, Has("used or has expired"));
  CHECK_THAT(WhoAmI(cookie).body, Has(R"("role":"operator")"));
  CHECK(Post("/sign-in-links", cookie).status == 403);
}

TEST_CASE_METHOD(Console, "of several who open one link at once, just one is signed in") {
  const HttpRequest request = SignInRequest("code", LinkCode(Issue(Role::kViewer)));
  const Endpoint endpoint = To();
  std::atomic<int> accepted = 0;
  std::atomic<int> refused = 0;
  std::vector<std::jthread> browsers(8);
  for (std::jthread& browser : browsers) {
    browser = std::jthread([&] {
      const Result<HttpResponse> answer = Fetch(endpoint, request);
      if (answer && answer->status == 200) ++accepted;
      if (answer && answer->status == 401) ++refused;
    });
  }
  browsers.clear();
  CHECK(accepted == 1);
  CHECK(refused == 7);
}

TEST_CASE_METHOD(Console, "a sign-in that cannot work says why, and guesses are limited") {
  CHECK_THAT(SignInBy("token", Issue(Role::kAgent).text).body, Has("agent's token cannot"));
  CHECK(Send({"POST", "/api/v1/sign-in", {}, "{}"}).status == 400);
  CHECK(SignInBy("token", std::string(5000, 'a')).status == 413);
  services->sign_ins.SetFailuresPerMinute(2);
  CHECK(SignInBy("token", "wrong").status == 401);
  CHECK(SignInBy("code", "wrong").status == 401);
  CHECK(SignInBy("code", "wrong").status == 429);
  CHECK(Must(store->credentials().audit().List({}, INT64_MAX, 10)).empty());
  CHECK(SignInBy("token", Issue(Role::kViewer).text).status == 200);
}

TEST_CASE_METHOD(Console, "the audit log has links, sign-ins and sign-outs, without a secret") {
  const IssuedToken token = Issue(Role::kViewer);
  SignInBy("token", token.text);
  Post("/sign-out", CookieOf(SignInBy("code", LinkCode(token))));
  std::string log;
  for (const AuditEntry& entry : Must(store->credentials().audit().List({}, INT64_MAX, 10))) {
    CHECK(entry.token_id == token.record.id);
    CHECK(entry.address == "127.0.0.1");
    log += fmt::format("{} {} {};", entry.action, entry.status.value_or(0), entry.summary);
  }
  CHECK(log ==
        "console.sign_out 200 ;console.sign_in 200 by=link;console.link 201 ;"
        "console.sign_in 200 by=token;");
}

TEST_CASE_METHOD(Console, "no route changes anything by cookie without the console's header") {
  const std::string cookie = Cookie(Role::kAdmin);
  for (const Route& route : Routes()) {
    if (route.method == "GET" || !route.role) continue;
    std::string path(route.path);
    if (const size_t id = path.find("{id}"); id != std::string::npos) path.replace(id, 4, "x");
    const HttpResponse answer = Send({std::string(route.method), path, {{"Cookie", cookie}}});
    CHECK(answer.status == 403);
    CHECK_THAT(answer.body, Has("Sonde-Console"));
  }
  CHECK(Post("/tokens", cookie, R"({"role": "viewer"})").status == 201);
}

TEST_CASE_METHOD(Console, "a page of another origin is refused, and a proxy's own is not") {
  const std::string token = Issue(Role::kAdmin).text;
  const std::string cookie = CookieOf(SignInBy("token", token));
  const auto check = [&](const HttpFields& headers, int status) {
    INFO(headers.front().second);
    CHECK(WhoAmI(cookie, headers).status == status);
    CHECK(SignInBy("token", token, headers).status == status);
  };
  check({{"Sec-Fetch-Site", "cross-site"}}, 403);
  check({{"Sec-Fetch-Site", "same-site"}}, 403);
  check({{"Origin", "https://other.example"}}, 403);
  check({{"Origin", "http://127.0.0.1:1"}}, 403);
  check({{"Origin", "null"}}, 403);
  check({{"Origin", Origin()}}, 200);
  check({{"Sec-Fetch-Site", "none"}}, 200);
  check({{"Origin", "https://tools.example"}, {"Sec-Fetch-Site", "same-origin"}}, 200);
  check({{"Origin", "https://tools.example"}, {"X-Forwarded-Host", "tools.example"}}, 200);

  const HttpResponse preflight =
      Send({"OPTIONS", "/api/v1/sessions", {{"Origin", "https://other.example"}}});
  CHECK(preflight.status == 403);
  CHECK(HeaderOf(preflight, "Access-Control-Allow-Origin").empty());
}

TEST_CASE_METHOD(Console, "the agents' link takes neither a cookie nor a browser") {
  const std::string join = Issue(Role::kAgent).text;
  CHECK(Send({"GET", "/api/v1/link", {{"Cookie", Cookie(Role::kAdmin)}}}).status == 401);
  CHECK(Send({"GET", "/api/v1/link", {{"Origin", Origin()}}}, join).status == 403);
  CHECK(Send({"GET", "/api/v1/link"}, join).status == 426);
}

}  // namespace
}  // namespace sonde
