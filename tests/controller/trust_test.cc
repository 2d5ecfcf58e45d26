// Join limits, revocation, the limit on sign-ins and the audit log, on a real store.
#include <atomic>
#include <thread>

#include "base/sqlite.h"
#include "controller/api/agent_link.h"
#include "controller/api/router.h"
#include "controller/auth/audit.h"
#include "controller/auth/certificates.h"
#include "controller/auth/enrolment.h"
#include "controller/auth/sign_in_limit.h"
#include "controller/store/migrations.h"
#include "controller/store/sqlite_store.h"
#include "net/token.h"
#include "tests/controller/rig.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

// Keeps the first answer, as a connection would.
struct Reply final : Responder {
  void Send(HttpResponse sent) override {
    if (!response) response = std::move(sent);
  }
  void SendAfter(Duration, HttpResponse) override {}
  int status() const { return response ? response->status : 0; }

  std::optional<HttpResponse> response;
};

struct Link {
  ~Link() { handler->OnClose(); }

  std::shared_ptr<WebSocketHandler> handler;
  std::shared_ptr<Inbox> inbox = std::make_shared<Inbox>();
};

struct Trusting : Rig {
  IssuedToken Issue(Role role, TokenLimits limits = {}) const {
    return Must(services.credentials.Issue(role, "someone", WallNow(), std::move(limits)));
  }

  static HttpRequest Head(const std::string& token, const std::string& method,
                          const std::string& path) {
    return {.method = method,
            .target = "/api/v1" + path,
            .headers = {{"Authorization", "Bearer " + token}},
            .peer = "192.0.2.1"};
  }

  std::shared_ptr<Reply> Ask(const std::string& token, const std::string& method,
                             const std::string& path, const std::string& body = "") {
    HttpRequest request = Head(token, method, path);
    auto reply = std::make_shared<Reply>();
    Admission admission = Admit(services, request);
    if (const auto* response = std::get_if<HttpResponse>(&admission)) reply->Send(*response);
    request.body = body;
    if (auto* accept = std::get_if<AcceptRequest>(&admission)) accept->handle(request, reply);
    return reply;
  }

  Link Open(const std::string& token) {
    auto inbox = std::make_shared<Inbox>();
    const auto handler =
        std::get<AcceptWebSocket>(Admit(services, Head(token, "GET", "/link"))).handler;
    handler->OnOpen(inbox);
    return {handler, inbox};
  }

  static void Greet(const Link& link, const std::string& name, const AgentLabels& labels = {}) {
    link::Hello hello;
    hello.secret = HashSecret(name);
    hello.name = name;
    hello.labels = labels;
    hello.boot_id = "boot";
    link.handler->OnMessage(link::Encode(hello));
  }

  static std::string TokenOf(const std::string& agent) {
    return FormatToken({HashSecret(agent), std::string(64, 'a')});
  }

  // Why it is refused, or nothing.
  std::string Join(const std::string& token, const std::string& name,
                   const AgentLabels& labels = {}) {
    const Link link = Open(token);
    Greet(link, name, labels);
    return link.inbox->closed ? link.inbox->Last<link::Problem>().message : "";
  }

  std::vector<AuditEntry> Audit(const AuditFilter& filter) const {
    return Must(store->credentials().audit().List(filter, INT64_MAX, 100));
  }
};

TEST_CASE_METHOD(Trusting, "a join token enrols as many agents as it may, and a retry is free") {
  const IssuedToken token = Issue(Role::kAgent, {.max_uses = 2});
  for (const char* name : {"a", "a", "b", "a", "b"}) CHECK(Join(token.text, name).empty());
  CHECK_THAT(Join(token.text, "c"), Has("used up"));
  CHECK(Must(store->fleet().ListAgents(0, 10)).size() == 2);
  CHECK(Must(services.credentials.Find(token.record.id)).uses == 2);
  CHECK(Audit({.action = "agent.enrol"}).size() == 2);
}

TEST_CASE_METHOD(Trusting, "agents that join at once share the uses of their token") {
  const IssuedToken token = Issue(Role::kAgent, {.max_uses = 3});
  std::atomic<int> admitted = 0;
  std::vector<std::thread> threads(12);
  for (size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::thread([&, id = std::to_string(i)] {
      Arrival arrival{.secret_hash = id, .join_token_id = token.record.id, .new_id = id};
      if (AdmitAgent(*store, {}, arrival)) ++admitted;
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(admitted == 3);
  CHECK(Must(store->fleet().ListAgents(0, 20)).size() == 3);
}

TEST_CASE_METHOD(Trusting, "the labels of a join token hold on every later connection") {
  const std::string limited = Issue(Role::kAgent, {.labels = {{"site", "shop"}}}).text;
  for (const std::string& token : {limited, TokenOf("till"), Issue(Role::kAgent).text}) {
    CHECK(Join(token, "till", {{"site", "bank"}, {"disk", "ssd"}}).empty());
    const AgentFacts facts = Must(store->fleet().ListAgents(0, 10)).at(0).facts;
    CHECK(facts.labels == AgentLabels{{"site", "shop"}, {"disk", "ssd"}});
    CHECK_THAT(facts.notices.at(0), Has("in place of \"bank\""));
  }
}

TEST_CASE_METHOD(Trusting, "revoking a join token spares its agents unless it is asked not to") {
  const IssuedToken token = Issue(Role::kAgent);
  const Link joined = Open(token.text);
  Greet(joined, "a");
  const Link other = Open(Issue(Role::kAgent).text);
  Greet(other, "b");
  const Link silent = Open(token.text);

  CHECK(Must(services.credentials.RevokeToken(token.record.id, false, WallNow())) == 0);
  CHECK(silent.inbox->closed);
  CHECK_FALSE(joined.inbox->closed);
  Greet(silent, "late");
  CHECK(Must(store->fleet().ListAgents(0, 10)).size() == 2);

  CHECK(Must(services.credentials.RevokeToken(token.record.id, true, WallNow())) == 1);
  CHECK(joined.inbox->closed);
  CHECK(joined.inbox->Last<link::Problem>().code == link::Problem::Code::kRefused);
  CHECK_FALSE(other.inbox->closed);
  CHECK_THAT(Join(Issue(Role::kAgent).text, "a"), Has("revoked"));
}

TEST_CASE_METHOD(Trusting, "a request that waits ends when its token is revoked or expires") {
  const ScriptedAgent mute(*this, "web");
  const WallTime expires = WallNow() + 1h;
  const IssuedToken leaked = Issue(Role::kViewer);
  const auto first = Ask(leaked.text, "GET", "/agents/web/processes");
  const auto second = Ask(Issue(Role::kViewer, {expires}).text, "GET", "/agents/web/processes");
  Must(services.credentials.RevokeToken(leaked.record.id, false, WallNow()));
  CHECK(first->status() == 401);
  Must(services.credentials.PassTime(expires - 1ns));
  CHECK(second->status() == 0);
  Must(services.credentials.PassTime(expires));
  CHECK(second->status() == 401);
}

TEST_CASE_METHOD(Trusting, "a request whose token is revoked while its body arrives does nothing") {
  const IssuedToken admin = Issue(Role::kAdmin);
  HttpRequest request = Head(admin.text, "POST", "/tokens");
  Admission admission = Admit(services, request);
  Must(services.credentials.RevokeToken(admin.record.id, false, WallNow()));
  request.body = R"({"role": "admin"})";
  const auto reply = std::make_shared<Reply>();
  std::get<AcceptRequest>(admission).handle(request, reply);
  CHECK(reply->status() == 401);
  CHECK(Must(services.credentials.List(0, 10)).size() == 1);
}

TEST_CASE_METHOD(Trusting, "a token with impossible limits is refused by name") {
  const std::string admin = Issue(Role::kAdmin).text;
  for (const auto& [body, cause] : std::map<std::string, std::string>{
           {R"({"role": "viewer", "max_uses": 1})", "agent role"},
           {R"({"role": "agent", "max_uses": 0})", "max_uses"},
           {R"({"role": "agent", "expires": "0s"})", "expires"},
           {R"({"role": "agent", "expires": "100000d"})", "expires"},
           {R"({"role": "agent", "labels": {"agent": "x"}})", "labels"},
           {R"({"role": "agent", "labels": {"a": 1}})", "labels"}}) {
    const HttpResponse response = Ask(admin, "POST", "/tokens", body)->response.value();
    CHECK(response.status == 400);
    CHECK_THAT(response.body, Has(cause));
  }
}

TEST_CASE_METHOD(Trusting, "an agent cannot answer for another's processes") {
  const ScriptedAgent asked(*this, "web");
  const ScriptedAgent other(*this, "db");
  const auto reply = Ask(Issue(Role::kViewer).text, "GET", "/agents/web/processes");
  const uint64_t request = asked.inbox->Last<link::ListProcessesRequest>().request;
  other.Say(link::ProcessList{request, {{.pid = 1, .comm = "forged"}}});
  CHECK(reply->status() == 0);
  asked.Say(link::ProcessList{request, {{.pid = 1, .comm = "true"}}});
  CHECK_THAT(reply->response.value().body, Has(R"("comm":"true")"));
}

TEST_CASE_METHOD(Trusting, "an agent cannot enter another's session by calling it its own") {
  const ScriptedAgent owner(*this, "web");
  const Session session = Start();
  const ScriptedAgent other(*this, "db");
  link::Chunk chunk = ChunkOf(session, 1, ProfileOf({{"forged", 5}}));
  for (const char* kind : {"", "trigger"}) {
    chunk.origin.emplace();
    chunk.origin->kind = kind;
    chunk.origin->order = owner.inbox->Last<link::Wanted>().runs.at(0);
    CHECK(other.Upload(chunk).state == link::Receipt::State::kRejected);
  }
  REQUIRE(Find(session).runs.size() == 1);
  CHECK(Find(session).runs[0].progress.windows_committed == 0);
}

TEST_CASE_METHOD(Trusting, "no session starts if its audit entry cannot be stored") {
  const ScriptedAgent agent(*this, "web");
  const std::string token = Issue(Role::kOperator).text;
  Database database = Must(Database::Open(directory / "controller.db"));
  Must(database.ExecuteScript(
      "CREATE TRIGGER full BEFORE INSERT ON audit BEGIN SELECT raise(ABORT, 'no room'); END"));
  CHECK(Ask(token, "POST", "/sessions", "{}")->status() == 500);
  CHECK(Must(database.QueryInteger("SELECT count(*) FROM sessions")) == 0);
  Must(database.ExecuteScript("DROP TRIGGER full"));
  CHECK(Ask(token, "POST", "/sessions", "{}")->status() == 201);
}

TEST_CASE_METHOD(Trusting, "a token pasted into a request stays out of the audit log") {
  const std::string admin = Issue(Role::kAdmin).text;
  Ask(admin, "POST", "/tokens/" + admin + "/revoke");
  Ask(admin, "POST", "/tokens", R"({"role": "viewer", "name": ")" + admin + "\"}");
  Ask(admin, "POST", "/tokens", admin);
  const std::vector<AuditEntry> entries = Audit({.action = "token"});
  REQUIRE(entries.size() == 3);
  CHECK(entries[2].object == "[token]");
  CHECK(entries[1].summary == R"(role="viewer" name="[token]")");
  CHECK(entries[0].summary == "bytes=136");
  CHECK(ForAudit(std::string(1030, 'x')) == std::string(1024, 'x') + "[6 more bytes]");
}

TEST_CASE_METHOD(Trusting, "old audit entries go, but not that of a session that is kept") {
  const ScriptedAgent agent(*this, "web");
  REQUIRE(Ask(Issue(Role::kOperator).text, "POST", "/sessions", "{}")->status() == 201);
  const WallTime now = WallNow();
  for (const int days : {398, 399}) Must(services.credentials.PassTime(now + days * 24h));
  CHECK(Audit({}).size() == 2);
  for (const int days : {401, 402}) Must(services.credentials.PassTime(now + days * 24h));
  REQUIRE(Audit({}).size() == 1);
  CHECK(Audit({})[0].action == "session.start");
}

TEST_CASE("tokens and sessions from before the audit log are carried over") {
  const TemporaryDirectory directory;
  const std::string path = directory / "controller.db";
  {
    Database old = Must(Database::Open(path));
    Must(old.Migrate(kStoreApplicationId, StoreMigrations().first(2)));
    Must(old.ExecuteScript(R"sql(
      INSERT INTO tokens VALUES ('t', 'token hash', 'agent', 'first', 1);
      INSERT INTO agents (id, secret_hash, join_token, enrolled) VALUES ('a', 'own hash', 't', 2);
      INSERT INTO sessions (id, target, target_value, kind, event, sampler, stacks, hz, duration,
                            upload_nodes, created, created_by)
        VALUES ('s', 'name', 'nginx', 'cpu', '', 'auto', 'both', 99, 1, 8192, 3, 't'))sql"));
  }
  const auto store = Must(OpenSqliteStore(path));
  const TokenRecord token = Must(store->credentials().FindToken("token hash")).value();
  CHECK(token.limits == TokenLimits());
  CHECK(token.uses == 1);
  CHECK_FALSE(Must(store->credentials().FindEnrolment("own hash")).value().revoked);
  const AuditEntry entry = Must(store->credentials().audit().List({}, INT64_MAX, 10)).at(0);
  CHECK(entry.object == "s");
  CHECK(entry.token_name == "first");
  CHECK_THAT(entry.summary, Has("nginx"));
}

TEST_CASE_METHOD(Trusting, "a session that an agent begins has one audit entry") {
  const ScriptedAgent agent(*this, "web");
  link::Chunk chunk = ChunkOf(Start(), 1, ProfileOf({{"work", 5}}));
  chunk.origin.emplace();
  chunk.origin->kind = "trigger";
  chunk.origin->plan_name = "hot";
  chunk.origin->order = agent.inbox->Last<link::Wanted>().runs.at(0);
  chunk.session = chunk.origin->order.session = "0123456789abcdef";
  for (const uint64_t sequence : {1, 2}) {
    chunk.id.sequence = sequence;
    CHECK(agent.Upload(chunk).reason.empty());
  }
  const std::vector<AuditEntry> entries = Audit({.object = chunk.session});
  REQUIRE(entries.size() == 1);
  CHECK(entries[0].action == "session.adopt");
  CHECK_THAT(entries[0].summary, Has("origin=trigger plan=hot"));
}

TEST_CASE("failed sign-ins are limited by source, and forgiven with time") {
  SignInLimit limit;
  limit.SetFailuresPerMinute(2);
  const BootTime now(1h);
  const auto [first, same, other] = GENERATE(table<const char*, const char*, const char*>(
      {{"192.0.2.1", "::ffff:192.0.2.1", "::ffff:192.0.2.2"},
       {"2001:db8:0:1::1", "2001:db8:0:1:ffff::2", "2001:db8:0:2::1"}}));
  CHECK_FALSE(limit.CountFailure(first, now));
  CHECK_FALSE(limit.CountFailure(same, now));
  CHECK(limit.CountFailure(first, now) == 30s);
  CHECK_FALSE(limit.CountFailure(other, now));
  CHECK(limit.CountFailure(same, now + 29s) == 1s);
  CHECK_FALSE(limit.CountFailure(same, now + 30s));
}

TEST_CASE("the limit on sign-ins forgets the quietest source when it is full") {
  SignInLimit limit(2);
  limit.SetFailuresPerMinute(1);
  const BootTime now(1h);
  for (const char* address : {"192.0.2.1", "192.0.2.2", "192.0.2.1", "192.0.2.3"}) {
    limit.CountFailure(address, now);
  }
  CHECK(limit.CountFailure("192.0.2.1", now));
  CHECK_FALSE(limit.CountFailure("192.0.2.2", now));
}

TEST_CASE("the certificate is renewed before it expires, and after the clock goes back") {
  Certificates certificates;
  const WallTime start = WallNow();
  Must(certificates.Load({Must(CreateAuthority()), {"localhost"}}, start));
  std::set<std::string> seen;
  for (const int day : {0, 700, 750, 1400, 1500, 0}) {
    const WallTime now = start + day * 24h;
    Must(certificates.PassTime(now));
    const CertificateFacts own = certificates.Current().own;
    CHECK(own.starts < now);
    CHECK(own.expires > now + 30 * 24h);
    seen.insert(own.fingerprint);
  }
  CHECK(seen.size() == 4);
}

TEST_CASE_METHOD(Trusting, "an agent that an import enrolled is still bound by its join token") {
  const IssuedToken admin = Issue(Role::kAdmin);
  const IssuedToken join = Issue(Role::kAgent, {.max_uses = 1, .labels = {{"site", "lab"}}});
  const std::string secret = HashSecret("edge");
  Must(AdmitAbsentAgent(*store, {.token_id = admin.record.id},
                        {.secret_hash = HashSecret(secret),
                         .join_token_id = admin.record.id,
                         .new_id = "imported",
                         .facts = {.name = "edge"},
                         .now = WallNow()}));
  CHECK_THAT(Ask(admin.text, "GET", "/audit")->response.value().body, Has("agent.enrol"));
  const std::string own = FormatToken({.secret = secret, .pin = std::string(64, 'a')});
  CHECK(Ask(own, "GET", "/link")->status() == 401);

  const Link link = Open(join.text);
  Greet(link, "edge", {{"site", "home"}});
  CHECK(link.inbox->Last<link::Welcome>().agent_id == "imported");
  link.handler->OnMessage(link::Encode(link::AgentStatus{}));
  const AgentFacts facts = Must(store->fleet().FindAgent("imported")).value().facts;
  CHECK(facts.labels.at("site") == "lab");
  CHECK_THAT(facts.notices.at(0), Has("its join token sets the label"));
  CHECK(Must(store->credentials().FindTokenById(join.record.id)).value().uses == 1);
  CHECK(Must(store->credentials().RevokeAgentsOf(join.record.id, WallNow())).size() == 1);
}

}  // namespace
}  // namespace sonde
