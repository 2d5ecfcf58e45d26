// Programs with the SDK, in sessions of a real controller.
#include "tests/e2e/fleet.h"

#include "base/text.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

namespace json = boost::json;

struct SdkFleetTest : Fleet {
  // Returns once the controller has welcomed it.
  std::unique_ptr<Subprocess> StartHost(const std::string& folder, Arguments wrapper = {}) const {
    wrapper.push_back(program);
    auto host = std::make_unique<Subprocess>(
        wrapper, SubprocessOptions{.environment = {"SONDE_CONTROLLER=" + url(),
                                                   "SONDE_AGENT_TOKEN=" + join_token(),
                                                   "SONDE_DATA=" + folder, "SONDE_SERVICE=sdk",
                                                   "SONDE_SAMPLER=signal", "SONDE_WINDOW=500ms"},
                                   .directory = directory().path()});
    AwaitLog(*host, "connected to");
    return host;
  }

  static void AwaitLog(const Subprocess& host, const std::string& text) {
    REQUIRE(
        WaitUntil([&] { return host.Err().find(text) != std::string::npos || !host.Running(); }));
    REQUIRE_THAT(host.Err(), Has(text));
  }

  std::string Start(const std::string& glob, const std::string& duration) const {
    return StartSession(
        fmt::format(R"({{"agents": "*", "target": {{"name": "{}"}}, "hz": 499, "duration": "{}"}})",
                    glob, duration));
  }

  // The CPU time under the function `measured`.
  int64_t Measured(const std::string& id, const std::string& query = "") const {
    int64_t measured = 0;
    const json::value top = Get("/sessions/" + id + "/top" + query);
    for (const json::value& function : top.at("functions").as_array()) {
      if (TextAt(function, "/name") == "measured") measured += IntegerAt(function, "/total");
    }
    return measured;
  }

  size_t AgentCount() const { return Get("/agents").at("agents").as_array().size(); }

  const std::string name = UniqueName("h");
  const std::string program = directory().Copy(FLEET_HOST, name);
  const std::string data = directory() / "sdk";
};

TEST_CASE_METHOD(SdkFleetTest,
                 "a process in a PID namespace with both its SDK and a daemon counts once") {
  SKIP_WITHOUT_BPF();
  const Arguments contained = {"unshare", "--pid", "--fork", "--kill-child", "--mount-proc"};
  if (Run({"unshare", "--pid", "--fork", "--mount-proc", "true"}).code != 0)
    SKIP_TEST("needs PID namespaces");
  StartAgent("daemon");
  const auto host = StartHost(data, contained);
  const std::string id = Start(name, "1h");
  REQUIRE(WaitUntil([&] {
    const json::value session = Get("/sessions/" + id);
    return TextAt(session, "/runs/0/state") != "pending" &&
           TextAt(session, "/runs/1/state") != "pending";
  }));
  directory().Write("go", "");
  AwaitLog(*host, "measured");
  REQUIRE(Sonde({"session", "cancel", id}).code == 0);
  const json::value session = WaitForSession(id);
  CHECK_THAT(TextAt(session, "/runs/0/reason") + TextAt(session, "/runs/1/reason"),
             Has("counted by"));
  CHECK(IntegerAt(session, "/runs/0/quality/samples") > 0);
  CHECK(IntegerAt(session, "/runs/1/quality/samples") > 0);

  const int64_t measured = Measured(id);
  CHECK(measured > 425'000'000);
  CHECK(measured < 575'000'000);
}

TEST_CASE_METHOD(SdkFleetTest, "a program fires a trigger by name, and gets the time around it") {
  const auto host = StartHost(data);
  CHECK_THAT(host->Err(), Has("with no agent: -7"));
  const std::string request = R"({"agents": "*", "sdk": "slow", "hz": 499, "duration": "1h",
                                  "look_back": "1m", "look_back_hz": 199})";
  const ApiReply created = Call({.method = "POST", .path = "/triggers", .body = request});
  INFO(created.body);
  REQUIRE(created.status == 201);
  const std::string plan = TextAt(created.Json(), "/id");
  REQUIRE(WaitUntil([&] { return IntegerAt(Get("/triggers/" + plan), "/coverage/holding") == 1; }));

  directory().Write("fire", "");
  AwaitLog(*host, "fired: 0 0 -3 -2");
  const auto sessions = [&] { return Get("/sessions?plan=" + plan).at("sessions").as_array(); };
  REQUIRE(WaitUntil([&] { return !sessions().empty(); }));
  const std::string id = TextAt(sessions().front(), "/id");
  REQUIRE(Sonde({"session", "cancel", id}).code == 0);
  WaitForSession(id);
  CHECK(sessions().size() == 1);
  // The run starts some time after the call, and until then the look-back goes on.
  CHECK(Measured(id, "?where=look_back%3Dtrue") > 425'000'000);
  CHECK(Measured(id) > 880'000'000);
  CHECK(Measured(id) < 1'120'000'000);
}

TEST_CASE_METHOD(SdkFleetTest, "a restarted process uploads what its predecessor left") {
  auto host = StartHost(data);
  const std::string first_id = TextAt(Get("/agents"), "/agents/0/id");
  const std::string id = Start(name, "2s");
  AwaitLog(*host, ": recording ");
  KillController();
  AwaitLog(*host, "ended; windows recorded");
  host.reset();
  StartController();
  const int64_t before = IntegerAt(Get("/sessions/" + id), "/runs/0/windows/committed");

  host = StartHost(data);
  REQUIRE(WaitUntil([&] { return FlagAt(Get("/sessions/" + id), "/complete"); }));
  CHECK(IntegerAt(Get("/sessions/" + id), "/runs/0/windows/committed") > before);
  CHECK(WaitUntil([&] {
    return Split(Trim(OutputOf({"ls", data + "/processes", "-I", "*.lock"})), '\n').size() == 1;
  }));
  CHECK(AgentCount() == 1);
  CHECK(TextAt(Get("/agents"), "/agents/0/id") != first_id);
  CHECK(FlagAt(Get("/agents"), "/agents/0/durable"));
}

TEST_CASE_METHOD(SdkFleetTest, "an SDK sees only its own process, and matches nothing once gone") {
  auto host = StartHost(directory().Write("file", "") + "/not-a-folder");
  const json::value agent = Get("/agents").at_pointer("/agents/0");
  CHECK_FALSE(FlagAt(agent, "/durable"));
  CHECK_THAT(TextAt(agent, "/notices/0"), Has("not durable"));
  const json::value list = Get("/agents/" + TextAt(agent, "/id") + "/processes");
  CHECK(list.at("processes").as_array().size() == 1);
  CHECK(IntegerAt(list, "/processes/0/pid") == host->pid());
  CHECK_THAT(TextAt(WaitForSession(Start(name + "x", "1h")), "/reason"), Has("no process matched"));

  const std::string id = Start(name, "1s");
  CHECK(FlagAt(WaitForSession(id), "/complete"));
  const std::string top = Call({.path = "/sessions/" + id + "/top?by=tenant,email"}).body;
  CHECK_THAT(top, Has("acme") && !Has("alice") && Has("policy does not allow"));

  host.reset();
  REQUIRE(WaitUntil([&] { return AgentCount() == 0; }));
  CHECK(Call({.method = "POST", .path = "/sessions", .body = R"({"agents": "*"})"}).status == 409);
}

}  // namespace
}  // namespace sonde
