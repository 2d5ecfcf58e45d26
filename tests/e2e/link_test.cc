// A real agent and a real controller, and what happens between them when things go wrong.

#include <csignal>
#include <filesystem>

#include "base/file.h"
#include "net/token.h"
#include "profile/truncate.h"
#include "schema/link_message.h"
#include "tests/e2e/link_fixture.h"
#include "tests/support/blocking_web_socket.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

const WebSocketOptions kLink = {.path = std::string(link::kLinkPath)};

TEST_CASE_METHOD(LinkTest, "every window arrives once though the controller is killed twice") {
  SKIP_WITHOUT_BPF();
  StartAgent("a", kShortWindows);
  const std::string id = StartOnTarget();
  for (const int64_t windows : {2, 8}) {
    REQUIRE(Commits(id, windows));
    KillController();
    REQUIRE(Spools(3));
    StartController();
  }
  EndTarget();
  const boost::json::value session = Settle(id);
  CHECK(TextAt(session, "/runs/0/state") == "done");
  CHECK(session.at("complete").as_bool());
  CHECK(CountAgents() == 1);
}

TEST_CASE_METHOD(LinkTest,
                 "a restarted agent needs no token, is the same, and uploads what it had") {
  SKIP_WITHOUT_BPF();
  StartAgent("a", kShortWindows);
  const std::string agent_id = TextAt(Get("/agents"), "/agents/0/id");
  const std::string id = StartOnTarget();
  REQUIRE(Commits(id, 1));
  KillController();
  REQUIRE(Spools(3));
  KillAgent("a");
  StartController();

  const Subprocess again(AgentCommand({"--controller", url()}));
  const boost::json::value session = Settle(id);
  CHECK(TextAt(session, "/runs/0/reason") == "the agent restarted");
  CHECK(TextAt(Get("/agents"), "/agents/0/id") == agent_id);
  CHECK(CountAgents() == 1);
}

TEST_CASE_METHOD(LinkTest, "SIGTERM commits the partial window and exits cleanly") {
  SKIP_WITHOUT_BPF();
  Subprocess& agent = StartAgent("a", {"--window", "1h"});
  const Subprocess target({Workload("split"), "600"});
  const std::string id = StartSession(
      fmt::format(R"({{"target": {{"pid": {}}}, "duration": "10m", "hz": 999}})", target.pid()));
  REQUIRE(WaitUntil([&] { return TextAt(Get("/sessions/" + id), "/runs/0/state") == "running"; }));
  const auto nanoseconds_run = [&] {
    return std::stoll(Must(ReadFile(fmt::format("/proc/{}/schedstat", target.pid()))));
  };
  const int64_t before = nanoseconds_run();
  REQUIRE(WaitUntil([&] { return nanoseconds_run() > before + 100'000'000; }));
  agent.Signal(SIGTERM);
  CHECK(agent.Wait().code == 0);
  CHECK(Spooled(id, "cut").size() == 1);

  StartAgent("a");  // In case the controller was too slow for the moment that it was given.
  CHECK(TextAt(Settle(id), "/runs/0/reason") == "the agent was stopped");
}

TEST_CASE_METHOD(LinkTest, "overlapping sessions are cut each to its size, and then release BPF") {
  SKIP_WITHOUT_BPF();
  const pid_t pid = StartAgent("a", kShortWindows).pid();
  CHECK(KernelObjects(pid).empty());
  const std::string whole = StartOnTarget();
  const std::string small = StartOnTarget(R"(, "upload_nodes": 3)");
  REQUIRE(Commits(whole, 3));
  REQUIRE(Commits(small, 3));
  for (const char* object :
       {"anon_inode:bpf-prog", "anon_inode:bpf-map", "anon_inode:[perf_event]"}) {
    CHECK_THAT(KernelObjects(pid), Catch::Matchers::VectorContains(std::string(object)));
  }
  EndTarget();
  Settle(whole);
  Settle(small);
  CHECK_THAT(KernelObjects(pid), Catch::Matchers::Equals(std::vector<std::string>()));
  CHECK(WaitUntil([&] {
    return Must(ReadFile(fmt::format("/proc/{}/status", pid))).find("Threads:\t1\n") !=
           std::string::npos;
  }));

  const auto most_nodes = [&](const std::string& column) {
    size_t most = 0;
    for (const Profile& window : Spooled(small, column)) most = std::max(most, CountNodes(window));
    return most;
  };
  CHECK(most_nodes("cut") == 3);
  CHECK(most_nodes("coalesce(tree, cut)") > 3);
}

TEST_CASE_METHOD(LinkTest, "the controller cannot raise the agent's policy") {
  StartAgent("a", {"--max-hz", "50"});
  const boost::json::value session = WaitForSession(StartOnTarget(R"(, "hz": 51)"));
  CHECK(TextAt(session, "/runs/0/state") == "failed");
  CHECK_THAT(TextAt(session, "/runs/0/reason"), Has("50 Hz") && Has("--max-hz"));
}

TEST_CASE_METHOD(LinkTest, "a wrong pin or secret stops the agent with a clear message") {
  const Token right = Must(ParseToken(join_token()));
  const std::string wrong_pin = FormatToken({right.secret, std::string(64, '0')});
  const Outcome stranger = RunAgent({"--token", wrong_pin});
  CHECK(stranger.code == 1);
  CHECK_THAT(stranger.err, Has("does not match the pin") && !Has(right.secret));

  const Outcome refused = RunAgent({"--token", FormatToken({NewSecret(), right.pin})});
  CHECK(refused.code == 1);
  CHECK_THAT(refused.err, Has("refused the token") && Has("401"));
  CHECK(CountAgents() == 0);

  // Neither mistake has spoilt the data folder. Once enrolled, the pin is the stored one.
  Subprocess& agent = StartAgent("a");
  REQUIRE(WaitUntil([&] { return agent.Err().find("connected to") != std::string::npos; }));
  KillAgent("a");
  const Outcome moved = RunAgent({"--token", wrong_pin});
  CHECK(moved.code == 1);
  CHECK_THAT(moved.err, Has("pin") && Has("enrolled"));
}

TEST_CASE_METHOD(LinkTest, "a missing or wrong token gets no WebSocket") {
  Endpoint endpoint = Must(MakeEndpoint(url(), join_token(), ""));
  CHECK(BlockingWebSocket(endpoint, kLink).opened());
  const std::pair<std::string, int> cases[] = {
      {"", 401},
      {"nonsense", 401},
      {FormatToken({NewSecret(), endpoint.trust.pin}), 401},
      {admin_token(), 403}};
  for (const auto& [token, status] : cases) {
    endpoint.token = token;
    const BlockingWebSocket socket(endpoint, kLink);
    CHECK_FALSE(socket.opened());
    CHECK(socket.status() == status);
  }
}

TEST_CASE_METHOD(LinkTest, "malformed link messages get an error and harm nothing") {
  StartAgent("a");
  BlockingWebSocket socket(Must(MakeEndpoint(url(), join_token(), "")), kLink);
  const auto reply = [&] { return Must(link::Decode(socket.Receive().value())); };
  const std::string hello = link::Encode(link::Hello{.secret = NewSecret(), .name = "by hand"});
  const auto misbehave = [&] {
    for (const std::string& bytes : {std::string(), std::string(1000, '\xff'), hello.substr(0, 30),
                                     link::Encode(link::Chunk{.size = 1, .bytes = "too long"})}) {
      socket.Send(link::Encode(link::Unknown{}));
      socket.Send(bytes);
      CHECK(std::get<link::Problem>(reply()).code == link::Problem::Code::kMalformed);
    }
  };
  misbehave();
  socket.Send(hello);
  CHECK(std::holds_alternative<link::Welcome>(reply()));
  CHECK(std::holds_alternative<link::Wanted>(reply()));
  misbehave();
  socket.Send(link::Encode(link::Chunk{.session = "nobody's", .size = 1, .bytes = "x"}));
  CHECK(std::get<link::Receipt>(reply()).state == link::Receipt::State::kRejected);
  socket.Send(std::string(link::kMaxMessageBytes + 1, 'x'));
  CHECK_FALSE(socket.Receive().has_value());

  CHECK_THAT(Call({.path = "/agents/a/processes"}).body,
             Has(fmt::format("\"pid\":{},", controller().pid())));
}

TEST_CASE_METHOD(LinkTest, "an agent with a damaged spool keeps its identity and says so") {
  StartAgent("a");
  KillAgent("a");
  std::filesystem::remove(agent_data("a") + "/spool.db-wal");
  Must(WriteFileAtomically(agent_data("a") + "/spool.db", std::string(8192, 'x')));
  StartAgent("a");
  CHECK_THAT(TextAt(Get("/agents"), "/agents/0/notices/0"), Has("spool.db.damaged"));
  CHECK(CountAgents() == 1);
}

TEST_CASE_METHOD(LinkTest,
                 "the token may be in a file or the environment, for one agent a folder") {
  const bool in_file = GENERATE(true, false);
  Arguments options = {"--controller", url()};
  if (in_file) options.insert(options.end(), {"--token-file", controller_data() + "/agent.token"});
  const Subprocess agent(AgentCommand(options),
                         {.environment = {"SONDE_AGENT_TOKEN=" + (in_file ? "" : join_token())}});
  REQUIRE(WaitUntil([&] { return IsOnline("a"); }));
  const Outcome second = RunAgent({});
  CHECK(second.code == 1);
  CHECK_THAT(second.err, Has("another agent is using"));
}

TEST_CASE_METHOD(LinkTest, "wrong usage of the agent names the mistake") {
  const std::pair<Arguments, std::string> cases[] = {
      {{}, "SONDE_AGENT_TOKEN"},
      {{"--token", "abc"}, "malformed"},
      {{"--controller", "localhost:7420"}, "https://HOST"},
      {{"--label", "region"}, "KEY=VALUE"},
      {{"--label", "a=1", "--label", "a=2"}, "twice"},
      {{"--kinds", "cpu,gpu"}, "gpu"},
      {{"--window", "1ms"}, "--window"},
      {{"--token", join_token(), "--ca", directory() / "none.pem"}, "none.pem"}};
  for (const auto& [options, mention] : cases) {
    const Outcome outcome = RunAgent(options);
    CHECK(outcome.code == 2);
    CHECK_THAT(outcome.err, Has(mention));
  }
}

}  // namespace
}  // namespace sonde
