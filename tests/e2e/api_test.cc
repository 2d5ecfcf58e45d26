// The controller and the CLI as processes. Nothing here is sampled, so none of it needs root.
#include <netinet/in.h>
#include <sys/socket.h>

#include <boost/json/parse.hpp>
#include <csignal>

#include "base/file.h"
#include "base/text.h"
#include "tests/e2e/fleet.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

ApiReply Post(const Fleet& fleet, const std::string& path, const std::string& body,
              const std::vector<std::string>& headers = {}) {
  return fleet.Call({"POST", path, body, headers});
}

void CheckProblem(const ApiReply& reply, int status, const std::string& detail) {
  INFO(reply.body);
  REQUIRE(reply.status == status);
  CHECK(reply.content_type == "application/problem+json");
  CHECK(IntegerAt(reply.Json(), "/status") == status);
  CHECK_THAT(TextAt(reply.Json(), "/detail"), Has(detail));
}

// All that the controller answers to `bytes`, sent without TLS.
std::string Exchange(const Fleet& fleet, const std::string& bytes) {
  const UniqueFd fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{AF_INET, htons(fleet.port()), {htonl(INADDR_LOOPBACK)}};
  REQUIRE(connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
  Must(WriteAll(fd.get(), bytes));
  shutdown(fd.get(), SHUT_WR);
  return Must(ReadAll(fd.get()));
}

void AddOfflineAgent(Fleet& fleet, const std::string& name, const Arguments& options = {}) {
  fleet.StartAgent(name, options);
  fleet.KillAgent(name);
  REQUIRE(WaitUntil([&] { return !fleet.IsOnline(name); }));
}

// A target that no process has.
std::string Nothing() { return UniqueName("none"); }

std::string Request(const std::string& fields) {
  return fmt::format(R"({{"target": {{"name": "{}"}}, {}}})", Nothing(), fields);
}

TEST_CASE_METHOD(Fleet, "a missing or wrong token gets 401, and a join token 403") {
  std::string wrong = admin_token();
  wrong[10] = wrong[10] == '0' ? '1' : '0';
  for (const char* path : {"/agents", "/sessions", "/sessions/x/top", "/link", "/nowhere"}) {
    for (const std::string& token : {std::string(), std::string("nonsense"), wrong}) {
      CheckProblem(Call({.path = path, .token = token}), 401, "token");
    }
  }
  CheckProblem(Call({.path = "/agents", .token = join_token()}), 403, "cannot use the API");
  CHECK_THAT(Exchange(*this, "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"), Has("200 OK"));

  const Outcome refused = Sonde({"agents", "--token", wrong});
  CHECK(refused.code == 1);
  CHECK_THAT(refused.err, Has("401"));
  const Outcome without = Run({Program("sonde"), "agents", "--controller", url()});
  CHECK(without.code == 2);
  CHECK_THAT(without.err, Has("SONDE_TOKEN"));
}

TEST_CASE_METHOD(Fleet, "a created token has its role, and outlasts a clean restart") {
  const Outcome created = Sonde({"token", "create", "--role", "viewer"});
  REQUIRE(created.code == 0);
  const std::string viewer(Trim(created.out));
  CHECK(Sonde({"token", "create", "--role", "king"}).code == 2);

  const Outcome second =
      Run({Program("sonde-controller"), "--data", controller_data(), "--listen", "127.0.0.1:0"});
  CHECK(second.code == 1);
  CHECK_THAT(second.err, Has("another controller"));
  controller().Signal(SIGTERM);
  const Outcome stopped = controller().Wait();
  CHECK(stopped.code == 0);
  CHECK_THAT(stopped.out + stopped.err, !Has(admin_token().substr(7, 64)));
  StartController();

  const std::string file = directory().Write("viewer.token", created.out);
  CHECK(Sonde({"agents", "--token-file", file, "--ca", controller_data() + "/ca.pem"}).code == 0);
  CheckProblem(Call({"POST", "/sessions", Request(R"("hz": 1)"), {}, viewer}), 403, "operator");
  CHECK(Get("/openapi.json").at("paths").at("/api/v1/sessions").as_object().contains("post"));
}

TEST_CASE_METHOD(Fleet,
                 "a malformed request gets an error that names the cause, and harms nothing") {
  const std::vector<std::pair<std::string, std::string>> bodies = {
      {"", "not JSON"},
      {R"({"hz": 99)", "not JSON"},
      {"{\"agents\": \"\xff\"}", "not JSON"},
      {"[]", "must be a JSON object"},
      {std::string(33, '[') + std::string(33, ']'), "32 levels"},
      {R"({"herz": 99})", "herz"},
      {R"({"hz": "99"})", R"("hz" must be a JSON integer)"},
      {R"({"hz": 10001})", "10000"},
      {R"({"upload_nodes": 1048577})", "1048576"},
      {R"({"duration": "soon"})", "duration"},
      {R"({"duration": "0s"})", "duration"},
      {R"({"kind": "mood"})", "mood"},
      {R"({"agents": ""})", "agents"},
      {R"({"agents": "a=~("})", "regex"},
      {R"({"target": {}})", "target"},
      {R"({"target": {"all": false}})", "target"},
      {R"({"target": {"pid": 1, "name": "x"}})", "just one"},
      {R"({"target": {"pid": -1}})", "target.pid"}};
  for (const auto& [body, detail] : bodies)
    CheckProblem(Post(*this, "/sessions", body), 400, detail);
  CheckProblem(Post(*this, "/sessions", std::string((1 << 20) + 1, ' ')), 413, "");
  CheckProblem(Call({.path = "/sessions?colour=red"}), 400, "colour");
  CheckProblem(Call({.path = "/sessions?limit=0"}), 400, "limit");
  CheckProblem(Call({.path = "/sessions/x/profile?format=bmp"}), 400, "bmp");
  CheckProblem(Call({.path = "/sessions/%ff'--"}), 404, "no session");
  CheckProblem(Call({.method = "DELETE", .path = "/sessions"}), 405, "GET, POST");
  for (const char* broken : {"GET\r\n\r\n", "GET /%zz HTTP/1.1\r\nHost: x\r\n\r\n",
                             "POST /api/v1/sessions HTTP/1.1\r\nContent-Length: -1\r\n\r\n"}) {
    CHECK_THAT(Exchange(*this, broken), Has("HTTP/1.1 400"));
  }
  CHECK(Get("/sessions").at("sessions").as_array().empty());
}

TEST_CASE_METHOD(Fleet, "agents are listed in pages, with labels that stay text") {
  const std::string odd = "<b>\"é'</b>";
  AddOfflineAgent(*this, "gone");
  StartAgent("web", {"--label", "note=" + odd});
  const auto first = Get("/agents?limit=1");
  CHECK(TextAt(first, "/agents/0/name") == "gone");
  const auto second = Get("/agents?limit=1&cursor=" + TextAt(first, "/next"));
  CHECK(TextAt(second, "/agents/0/labels/note") == odd);
  CHECK(second.at("next").is_null());

  const auto listed = boost::json::parse(Sonde({"agents", "--json"}).out);
  CHECK_FALSE(FlagAt(listed, "/agents/0/online"));
  CHECK(FlagAt(listed, "/agents/1/online"));
  CHECK_THAT(Sonde({"agents"}).out, Has("note=" + odd) && Has("offline since"));

  const ApiReply processes =
      Call({.path = "/agents/" + TextAt(second, "/agents/0/id") + "/processes"});
  CHECK_THAT(processes.body,
             Has(fmt::format(R"("pid":{},"comm":"sonde-controlle")", controller().pid())));
  CheckProblem(Call({.path = "/agents/gone/processes"}), 409, "offline");
  CheckProblem(Call({.path = "/agents/nobody/processes"}), 404, "nobody");
}

TEST_CASE_METHOD(Fleet, "a session has to say which agents it means, and some must match") {
  const auto start = [&](Arguments arguments, int code, const std::string& message) {
    arguments.insert(arguments.begin(), {"session", "start"});
    const Outcome outcome = Sonde(arguments);
    CHECK(outcome.code == code);
    CHECK(outcome.out.empty());
    CHECK_THAT(outcome.err, Has(message));
  };
  start({"--name", Nothing()}, 1, "no agent has joined");
  AddOfflineAgent(*this, "a");
  AddOfflineAgent(*this, "b");
  start({"--name", Nothing()}, 2, "--agents");
  start({"--name", Nothing(), "--agents", ""}, 2, "empty");
  start({"--name", Nothing(), "--agents", "region=mars"}, 1, "no agent matches");
  start({"--pid", std::to_string(getpid()), "--agents", "*"}, 2, "exactly one agent");
  start({"--name", Nothing(), "--agents", "*", "-o", "out.folded"}, 2, "--wait");
  CHECK(Get("/sessions").at("sessions").as_array().empty());
}

TEST_CASE_METHOD(Fleet, "an offline agent is skipped, or awaited until the session expires") {
  AddOfflineAgent(*this, "edge");
  const Outcome skipped = Sonde({"session", "start", "--name", Nothing()});
  CHECK(skipped.code == 1);
  CHECK_THAT(skipped.err, Has("skipped: the agent was offline"));

  const Outcome expired = Sonde(
      {"session", "start", "--name", Nothing(), "--expires", "1s", "--wait", "-o", "never.folded"});
  CHECK(expired.code == 1);
  CHECK_FALSE(ReadFile(directory() / "never.folded").ok());
  const std::string id(Trim(expired.out));
  CHECK(TextAt(Get("/sessions/" + id), "/runs/0/state") == "expired");
  CheckProblem(Call({.path = "/sessions/" + id + "/top"}), 409, "no result");
  CHECK_THAT(Sonde({"session", "list"}).out, Has(id) && Has("done, no result"));
  CHECK_THAT(Sonde({"session", "show", id}).out, Has("edge") && Has("expired"));
}

TEST_CASE_METHOD(Fleet, "a wait says what it waits for, and what to do after a timeout or Ctrl-C") {
  AddOfflineAgent(*this, "edge");
  const std::string id = StartSession(Request(R"("expires": "3d")"));
  const Outcome timed_out = Sonde({"session", "wait", id, "--timeout", "100ms"});
  CHECK(timed_out.code == 5);
  CHECK_THAT(timed_out.err, Has("Timed out") && Has("offline since"));

  Subprocess interrupted({"env", "--default-signal=INT", Program("sonde"), "session", "wait", id},
                         CliOptions());
  Subprocess patient({Program("sonde"), "session", "wait", id}, CliOptions());
  const auto says = [](const Subprocess& process, const char* text) {
    return WaitUntil([&] { return process.Err().find(text) != std::string::npos; });
  };
  REQUIRE(says(interrupted, "offline since"));
  interrupted.Signal(SIGINT);
  const Outcome outcome = interrupted.Wait();
  CHECK(outcome.code == 128 + SIGINT);
  CHECK_THAT(outcome.err, Has("sonde session get " + id) && Has("sonde session cancel " + id));

  REQUIRE(says(patient, "offline since"));
  KillController();
  REQUIRE(says(patient, "trying again"));
  StartController();
  CHECK(Sonde({"session", "cancel", id}).code == 0);
  CHECK_THAT(patient.Wait().err, Has("cancelled while the agent was offline"));
}

TEST_CASE_METHOD(Fleet,
                 "an Idempotency-Key gives the same session again, but not for another body") {
  AddOfflineAgent(*this, "edge");
  const std::string body = Request(R"("hz": 19)");
  const ApiReply first = Post(*this, "/sessions", body, {"Idempotency-Key: one"});
  REQUIRE(first.status == 201);
  KillController();
  StartController();
  const ApiReply again = Post(*this, "/sessions", " " + body, {"idempotency-key: one"});
  CHECK(again.status == 201);
  CHECK(TextAt(again.Json(), "/id") == TextAt(first.Json(), "/id"));
  CheckProblem(Post(*this, "/sessions", Request(R"("hz": 20)"), {"Idempotency-Key: one"}), 409,
               "different request");
  CHECK(Post(*this, "/sessions", body, {"Idempotency-Key: two"}).status == 201);

  const auto last = Get("/sessions?limit=1&cursor=" + TextAt(Get("/sessions?limit=1"), "/next"));
  CHECK(TextAt(last, "/sessions/0/id") == TextAt(first.Json(), "/id"));
  CHECK(last.at("next").is_null());
}

}  // namespace
}  // namespace sonde
