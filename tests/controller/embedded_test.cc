// Agents inside programs, beside the daemon of their host.
#include <array>

#include "controller/api/session_json.h"
#include "controller/fleet/agents.h"
#include "controller/query/aggregate.h"
#include "controller/sessions/state.h"
#include "controller/store/fleet_store.h"
#include "profile/builder.h"
#include "profile/truncate.h"
#include "tests/controller/rig.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;
using link::RunEnd;

// The daemon knows the SDK's process as 70. It knows itself as 1.
struct EmbeddedTest : Rig {
  EmbeddedTest() { ConnectSdk({.embedded = true, .process = "p"}); }

  void ConnectSdk(const link::Hello& hello) {
    sdk = std::make_unique<ScriptedAgent>(*this, "sdk", AgentLabels(), hello);
  }

  // Two windows, each with 100 in the SDK's process and 5 in another.
  void DaemonRecords(const Session& session) const {
    ProfileBuilder builder;
    for (const auto& [pid, weight] : std::map<std::string, int64_t>{{"70", 100}, {"71", 5}}) {
      const std::array stack = {builder.InternFrame({"main"}), builder.InternFrame({"f" + pid})};
      builder.AddStack(stack, builder.InternLabels({{"pid", pid}}),
                       std::array<int64_t, 2>{weight, 1});
      ++builder.quality().samples;
    }
    const Profile cut = Truncate(std::move(builder).Finish(), 2);
    daemon.Upload(ChunkOf(session, 0, cut));
    daemon.Upload(ChunkOf(session, 1, cut));
    daemon.Say(link::RunReport{session.record.id,
                               link::RunPhase::kFinished,
                               RunEnd::kDuration,
                               "",
                               "bpf",
                               true,
                               2,
                               "",
                               {{"p", 70}}});
  }

  void SdkUploads(const Session& session, uint64_t sequence) const {
    sdk->Upload(ChunkOf(session, sequence, ProfileOf({{"f", 99}}, {{"pid", "1"}})));
  }

  static void Fails(const ScriptedAgent& agent, const Session& session, uint32_t windows) {
    agent.Say(link::RunReport{session.record.id, link::RunPhase::kFinished, RunEnd::kFailed, "no",
                              "", false, windows});
  }

  Profile ResultOf(const Session& session) { return Must(Aggregate(*store, Find(session), {})); }

  ScriptedAgent daemon{*this, "daemon"};
  std::unique_ptr<ScriptedAgent> sdk;
  const SessionRequest both{.agents = "*", .duration = 20s};
};

TEST_CASE_METHOD(EmbeddedTest, "a daemon is told of the SDK's processes on its own host only") {
  const ScriptedAgent far(*this, "far", {}, {.boot_id = "other", .embedded = true, .process = "q"});
  Start(both);
  CHECK(daemon.inbox->Last<link::Wanted>().runs.at(0).embedded == std::vector<std::string>{"p"});
}

TEST_CASE_METHOD(EmbeddedTest, "a process that both agents recorded is counted by its SDK alone") {
  const Session session = Start(both);
  DaemonRecords(session);
  SdkUploads(session, 0);
  SdkUploads(session, 1);
  sdk->Finish(session, 2);
  CHECK(ResultOf(session).Total() == 2 * 99 + 2 * 5);
  CHECK(ResultOf(session).quality.samples == 4);
  CHECK(Judge(Find(session)).complete);
  CHECK_THAT(Must(SessionJson(Find(session))), Has("process 70 is left out here"));
}

TEST_CASE_METHOD(EmbeddedTest, "the daemon counts a process whose SDK fails part of the way") {
  const Session session = Start(both);
  DaemonRecords(session);
  SdkUploads(session, 0);
  Fails(*sdk, session, 1);
  CHECK(ResultOf(session).Total() == 2 * 105);
  CHECK(Judge(Find(session)).complete);
  CHECK_THAT(Must(SessionJson(Find(session))), Has("no; its process is counted by agent"));
}

TEST_CASE_METHOD(EmbeddedTest,
                 "the SDK's part stands when the daemon fails, but is not the whole") {
  const Session session = Start(both);
  Fails(daemon, session, 0);
  SdkUploads(session, 0);
  sdk->Finish(session, 1);
  CHECK(ResultOf(session).Total() == 99);
  CHECK_FALSE(Judge(Find(session)).complete);
}

TEST_CASE_METHOD(EmbeddedTest, "a heap session needs no daemon, and shows the last window") {
  const Session session = Start({.agents = "*", .kind = "heap"});
  CHECK(daemon.inbox->Last<link::Wanted>().runs.empty());
  CHECK(sdk->inbox->Last<link::Wanted>().runs.at(0).kind == "heap");
  for (const int64_t live : {700, 300}) {
    Profile window = ProfileOf({{"f", live}});
    window.value_types = {{"heap", "bytes", true}, {"samples", "count", true}};
    sdk->Upload(ChunkOf(session, live == 700 ? 0 : 1, window));
  }
  sdk->Finish(session, 2);
  CHECK(ResultOf(session).Total() == 300);
  CHECK(Judge(Find(session)).complete);
}

TEST_CASE_METHOD(EmbeddedTest,
                 "an SDK that is gone matches nothing, even while its leftovers land") {
  const Session session = Start({.agents = "agent=sdk"});
  sdk.reset();
  CHECK(Start({}).runs.size() == 1);
  Must(services.sessions.PassTime(WallNow() + 2h));
  CHECK(Find(session).runs.at(0).progress.state == RunState::kExpired);
  CHECK_FALSE(Must(store->fleet().FindAgent(session.runs.at(0).agent_id)));

  ConnectSdk({.embedded = true, .leftover = true});
  CHECK(Must(SelectAgents(*store, {})).size() == 1);
  SdkUploads(session, 0);
  sdk->Finish(session, 1);
  sdk.reset();
  Must(services.sessions.PassTime(WallNow() + 2h));
  CHECK(ResultOf(session).Total() == 99);
  CHECK(Judge(Find(session)).complete);
}

TEST_CASE_METHOD(EmbeddedTest, "an SDK that never had a run is forgotten an hour after it went") {
  const std::string id = sdk->inbox->Last<link::Welcome>().agent_id;
  sdk.reset();
  Must(services.sessions.PassTime(WallNow() + 50min));
  CHECK(Must(store->fleet().FindBoot(id, "boot")));
  Must(services.sessions.PassTime(WallNow() + 70min));
  CHECK_FALSE(Must(store->fleet().FindBoot(id, "boot")));
  CHECK(Must(SelectAgents(*store, {})).size() == 1);
}

}  // namespace
}  // namespace sonde
