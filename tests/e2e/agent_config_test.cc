// The agent's configuration file, with the schedules and triggers in it.

#include <algorithm>

#include "net/token.h"
#include "tests/e2e/link_fixture.h"
#include "tests/e2e/relay.h"

namespace sonde {
namespace {

class AgentConfigTest : public LinkTest {
 protected:
  Arguments Configured(const std::string& text) const {
    const std::string start = fmt::format("controller = '{}'\ntoken_file = '{}/agent.token'\n",
                                          relay.url(), controller_data());
    return AgentCommand({"--config", directory().Write("agent.toml", start + text)});
  }

  Relay relay{port()};
};

TEST_CASE_METHOD(AgentConfigTest,
                 "a device that never met its controller runs the plans in its file") {
  SKIP_WITHOUT_BPF();
  relay.SetOffline(true);
  const Subprocess target({Workload("split"), "600"});
  const Subprocess agent(Configured(fmt::format(R"(
      heartbeat = "2s"
      label = {{region = "eu"}}

      [[schedule]]
      name = "often"
      every = "2s"
      duration = "1s"
      target = {{pid = {0}}}

      [[trigger]]
      name = "large"
      memory_above = "1KiB"
      for = "1s"
      duration = "1s"
      target = {{pid = {0}}})",
                                                target.pid())));
  REQUIRE(WaitUntil([&] {
    return !agent.Running() || agent.Err().find("will keep trying") != std::string::npos;
  }));
  INFO(agent.Err());
  REQUIRE(agent.Running());
  REQUIRE(Spools(3));

  relay.SetOffline(false);
  REQUIRE(ComesOnline());
  CHECK(TextAt(Get("/agents"), "/agents/0/labels/region") == "eu");
  for (const char* name : {"\"often\"", "\"large\""}) {
    CHECK(WaitUntil(
        [&] { return Call({.path = "/sessions"}).body.find(name) != std::string::npos; }));
  }
  const boost::json::value list = Get("/sessions");
  CHECK(FlagAt(Settle(TextAt(list.at("sessions").as_array().back(), "/id")), "/complete"));
}

TEST_CASE_METHOD(AgentConfigTest, "a mistake in the agent's file is named") {
  const std::string schedule = "[[schedule]]\nname = 'x'\nevery = '1h'\n";
  const std::pair<std::string, std::string> cases[] = {
      {"spool_mb = 5", "spool_mb"},
      {"daily_bytes = '5'", "--daily-bytes"},
      {"proxy = 'socks5://eve:hunter2@127.0.0.1:1'", "only an http:// proxy"},
      {schedule + "evry = '1h'", "evry"},
      {schedule + "duration = '2h'", "agent.toml:3: runs of 2h every 1h would overlap"},
      {schedule + "hz = -1", "\"hz\""},
      {schedule + "target = {name = 'a', pid = 1}", "just one of"},
      {schedule + schedule, "\"name\" of its own"},
      {"[[schedule]]\nname = 'x'", "needs \"every\""},
      {"[[trigger]]\nname = 'x'", "\"cpu_above\""},
      {"[[trigger]]\nname = 'x'\ncpu_above = 80", "80%"}};
  for (const auto& [text, mention] : cases) {
    const Outcome outcome = Run(Configured(text));
    CHECK(outcome.code == 2);
    CHECK_THAT(outcome.err, Has(mention) && !Has("hunter2"));
  }
}

TEST_CASE_METHOD(AgentConfigTest, "the plans in its file outlast a device's failure to enrol") {
  SKIP_WITHOUT_BPF();
  Token token = Must(ParseToken(Must(ReadTokenFile(controller_data() + "/agent.token"))));
  std::string logged = "will keep trying";
  SECTION("a stranger answers") { std::ranges::reverse(token.pin); }
  SECTION("the join token is refused") {
    std::ranges::reverse(token.secret);
    logged = "will upload nothing";
  }
  const Subprocess target({Workload("split"), "600"});
  Arguments command = Configured(
      fmt::format("[[schedule]]\nname = 'x'\nevery = '2s'\nduration = '1s'\ntarget = {{pid = {}}}",
                  target.pid()));
  command.insert(command.end(), {"--token-file", directory().Write("wrong", FormatToken(token))});
  const Subprocess agent(command);
  REQUIRE(
      WaitUntil([&] { return !agent.Running() || agent.Err().find(logged) != std::string::npos; }));
  INFO(agent.Err());
  REQUIRE(agent.Running());
  CHECK(Spools(2));
  CHECK(agent.Running());
}

}  // namespace
}  // namespace sonde
