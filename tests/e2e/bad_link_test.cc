// A real agent and a real controller, with a relay between them that goes silent, cuts and crawls.

#include <algorithm>
#include <list>
#include <random>

#include "agent/spool/spool.h"
#include "profile/builder.h"
#include "tests/e2e/link_fixture.h"
#include "tests/e2e/relay.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

const Arguments kQuickHeartbeat = {"--heartbeat", "2s"};

class BadLinkTest : public LinkTest {
 protected:
  BadLinkTest() : LinkTest(kQuickHeartbeat) {}

  int64_t Committed(const std::string& id) const {
    return IntegerAt(Get("/sessions/" + id), "/runs/0/windows/committed");
  }

  // Adds ten windows of over 4 MB to a run of the stopped agent. Gives the bytes to upload.
  int64_t AddBacklog(const std::string& id) const {
    std::mt19937_64 random(1);
    ProfileBuilder builder;
    for (int stack = 0; stack < 1000; ++stack) {
      std::string noise(4000, '\0');
      for (char& c : noise) c = static_cast<char>(random());
      const FrameId frame = builder.InternFrame({.name = "backlog", .file = ToHex(noise)});
      builder.AddStack({&frame, 1}, kNoLabels, std::vector<int64_t>{1000, 1});
    }
    const std::string bytes = Must(EncodeProfile(std::move(builder).Finish()));
    Spool spool = Must(Spool::Open(agent_data("a") + "/spool.db", kDefaultSpoolBytes));
    StoredRun run = Must(spool.FindRun(id)).value();
    for (uint64_t window = 0; window < 10; ++window) {
      ++run.report.windows;
      const BootTime start = BootNow();
      Must(spool.AddWindow(run, {run.report.epoch, 1'000'000 + window},
                           {start, start + 1us, WallNow(), bytes, bytes}));
    }
    return 10 * std::ssize(bytes);
  }
};

TEST_CASE_METHOD(BadLinkTest, "both ends notice a silent link, and agents return with jitter") {
  std::list<Relay> relays;
  std::list<Subprocess> agents;
  for (const char* name : {"a", "b", "c", "d", "e", "f"}) {
    agents.emplace_back(AgentVia(relays.emplace_back(port()).url(), kQuickHeartbeat, name));
    REQUIRE(ComesOnline(name));
  }
  for (Relay& relay : relays) relay.GoSilent();
  std::vector<Duration> pauses;
  for (const Relay& relay : relays) {
    REQUIRE(WaitUntil([&] { return relay.connections().size() > 1; }));
    REQUIRE(WaitUntil([&] { return relay.connections()[0].hung_up[Relay::kDown].has_value(); }));
    const std::vector<Relay::Connection> seen = relay.connections();
    pauses.push_back(seen[1].opened - seen[0].hung_up[Relay::kUp].value());
  }
  for (const Subprocess& agent : agents) CHECK_THAT(agent.Err(), Has("gone silent"));
  CHECK(std::ranges::max(pauses) - std::ranges::min(pauses) > 15ms);
  CHECK(ComesOnline());
  CHECK(CountAgents() == agents.size());

  // With no new connection to replace the old, the controller has only its own pings to go by.
  relays.front().GoSilent();
  agents.pop_front();
  CHECK(WaitUntil([&] { return !IsOnline("a"); }));
}

TEST_CASE_METHOD(BadLinkTest,
                 "twenty cuts in a session leave one agent, one run, each window once") {
  SKIP_WITHOUT_BPF();
  Relay relay(port());
  // While it enrols: in the TLS handshake, the upgrade, the Hello and before the Welcome.
  for (const int64_t bytes : {100, 600, 1000}) relay.CutNextAfter(Relay::kUp, bytes);
  relay.CutNextAfter(Relay::kDown, 1200);
  const Subprocess agent(AgentVia(relay.url(), {"--heartbeat", "400ms"}));
  REQUIRE(WaitUntil([&] { return relay.cuts() == 4 && IsOnline("a"); }));

  const std::string id = StartOnTarget();
  const auto uploads_again = [&] { return Commits(id, Committed(id) + 2); };
  const auto cut_with = [&](const std::function<void()>& order, int64_t cuts) {
    REQUIRE(uploads_again());
    const int64_t before = relay.cuts();
    // The order is repeated, as a connection may end by itself before it applies.
    REQUIRE(WaitUntil([&] {
      if (relay.cuts() == before) order();
      return relay.cuts() >= before + cuts;
    }));
  };
  for (int round = 0; round < 4; ++round) {
    cut_with([&] { relay.CutBeforeAnswer(500); }, 1);
    cut_with([&] { relay.CutBeforeAnswer(500); }, 1);
    REQUIRE(uploads_again());
    const int64_t before = relay.cuts();
    relay.CutNextAfter(Relay::kDown, 1 + 400 * round);   // In the handshake.
    relay.CutNextAfter(Relay::kUp, 1500 + 500 * round);  // In the backlog.
    relay.Cut();
    REQUIRE(WaitUntil([&] { return relay.cuts() >= before + 2; }));
  }
  REQUIRE(uploads_again());
  while (relay.cuts() < 24) cut_with([&] { relay.Cut(); }, 1);
  EndTarget();
  const boost::json::value session = Settle(id);
  CHECK(FlagAt(session, "/complete"));
  CHECK(session.at("runs").as_array().size() == 1);
  CHECK(CountAgents() == 1);
}

TEST_CASE_METHOD(BadLinkTest, "a 40 MB backlog over 200 KB/s resumes, and lets a cancel through") {
  SKIP_WITHOUT_BPF();
  StartAgent("a", kShortWindows);
  const std::string first = StartOnTarget();
  REQUIRE(Commits(first, 1));
  KillAgent("a");
  REQUIRE(WaitUntil([&] { return !IsOnline("a"); }));
  const int64_t backlog = AddBacklog(first);
  REQUIRE(backlog >= 40'000'000);

  constexpr int64_t kCutAt = 1'500'000;  // Within the first large window.
  Relay relay(port());
  relay.Throttle(200'000);
  relay.CutNextAfter(Relay::kUp, kCutAt);
  const Subprocess agent(AgentVia(relay.url(), kQuickHeartbeat));
  REQUIRE(ComesOnline());
  const std::string second = StartOnTarget();
  REQUIRE(Reaches(second, "running"));
  REQUIRE(WaitUntil([&] { return relay.Carried(Relay::kUp) > kCutAt + 200'000; }));
  // That took several heartbeats, and neither end gave the link up.
  CHECK(relay.connections().size() == 2);
  CHECK(relay.cuts() == 1);

  CHECK_FALSE(KernelObjects(agent.pid()).empty());
  CHECK(Call({.method = "POST", .path = "/sessions/" + second + "/cancel"}).status == 200);
  CHECK(WaitUntil([&] { return KernelObjects(agent.pid()).empty(); }));
  CHECK(Call({.path = "/agents/a/processes"}).status == 200);
  CHECK(relay.Carried(Relay::kUp) < backlog / 2);

  relay.Throttle(0);
  CHECK(IntegerAt(Settle(first), "/runs/0/windows/lost") == 0);
  Settle(second);
  // Starting the window afresh would have cost all that went before the cut.
  CHECK(relay.Carried(Relay::kUp) < backlog + kCutAt * 2 / 3);
}

}  // namespace
}  // namespace sonde
