// Copies of an agent's data folder, and agents of other releases.
#include "controller/fleet/agents.h"
#include "controller/sessions/state.h"
#include "tests/controller/rig.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;
using Code = link::Problem::Code;

struct IdentityTest : Rig {
  std::unique_ptr<ScriptedAgent> Boot(const std::vector<uint64_t>& lineage) {
    return std::make_unique<ScriptedAgent>(
        *this, "edge", AgentLabels(), link::Hello{.epoch = lineage.back(), .lineage = lineage});
  }
  std::vector<std::string> Notices() {
    return NoticesOf(Must(FindAgent(*store, "edge")), WallNow());
  }
};

TEST_CASE_METHOD(IdentityTest, "a restart and a restored disk stay the same agent") {
  const auto first = Boot({1});
  const auto welcome = first->inbox->Last<link::Welcome>();
  CHECK(Boot({1, 2})->inbox->Last<link::Welcome>() == welcome);
  CHECK(Boot({1, 3})->inbox->Last<link::Welcome>() == welcome);
  CHECK(Boot({1, 3, 4})->inbox->Last<link::Welcome>() == welcome);
  CHECK(Notices().empty());
}

TEST_CASE_METHOD(IdentityTest, "a superseded copy that comes back is a duplicate") {
  Boot({1, 2});
  const auto holder = Boot({1, 3});
  CHECK(Boot({1, 2})->inbox->Last<link::Problem>().code == Code::kDuplicate);
  CHECK(Boot({1, 2, 4})->inbox->Last<link::Problem>().code == Code::kDuplicate);
  CHECK_FALSE(holder->inbox->closed);
  CHECK_THAT(Notices().at(0), Has("another copy"));
}

TEST_CASE_METHOD(IdentityTest,
                 "a second copy is a duplicate once the first shows that it is alive") {
  auto holder = Boot({1, 2});
  CHECK(Boot({1, 3})->inbox->Last<link::Problem>().code == Code::kOther);
  SECTION("it answers") {
    holder->Say(link::ProcessList{holder->inbox->Last<link::ListProcessesRequest>().request});
    CHECK(Boot({1, 3})->inbox->Last<link::Problem>().code == Code::kDuplicate);
    CHECK_FALSE(holder->inbox->closed);
  }
  SECTION("its link was dead") {
    CHECK(Boot({1, 3})->inbox->Last<link::Problem>().code == Code::kOther);
    holder.reset();
    CHECK_FALSE(Boot({1, 3})->inbox->closed);
    CHECK(Notices().empty());
  }
}

TEST_CASE_METHOD(IdentityTest, "a run takes the windows of one epoch alone") {
  const auto agent = Boot({7});
  const Session session = Start();
  const std::string& id = session.record.id;
  agent->Upload(ChunkOf(session, 0, ProfileOf({{"f", 1}})));
  link::Chunk foreign = ChunkOf(session, 0, ProfileOf({{"g", 1}}));
  foreign.id.epoch = 8;
  CHECK(agent->Upload(foreign).state == link::Receipt::State::kRejected);
  link::RunReport last{.session = id,
                       .phase = link::RunPhase::kFinished,
                       .end = link::RunEnd::kDuration,
                       .matched = true,
                       .windows = 2,
                       .epoch = 8};
  agent->Say(last);
  CHECK_THAT(Judge(Find(session)).reason, Has("another copy"));

  agent->Upload(ChunkOf(session, 1, ProfileOf({{"f", 1}})));
  last.epoch = 7;
  agent->Say(last);
  CHECK(Judge(Find(session)).complete);
  CHECK(Find(session).runs.at(0).progress.windows_committed == 2);
}

TEST_CASE_METHOD(Rig, "an agent of a later version is answered in ours") {
  const ScriptedAgent agent(*this, "new", {}, {.version = 9, .features = {"unheard-of"}});
  CHECK(agent.inbox->Last<link::Welcome>().version == 1);
  CHECK_FALSE(agent.inbox->closed);
}

TEST_CASE_METHOD(Rig, "an agent that cannot keep a start time is told only when it is due") {
  const ScriptedAgent able(*this, "new", {}, {.features = {"start_at"}});
  const ScriptedAgent old(*this, "old");
  const WallTime now = Start({.agents = "*", .start_in = 1h}).record.created;
  CHECK(able.inbox->Last<link::Wanted>().runs.at(0).starts_in == 1h);
  Must(services.sessions.PassTime(now + 59min));
  CHECK(old.inbox->Last<link::Wanted>().runs.empty());
  Must(services.sessions.PassTime(now + 1h));
  CHECK(old.inbox->Last<link::Wanted>().runs.at(0).starts_in == 0s);
  CHECK_FALSE(old.inbox->Last<link::Wanted>().runs.at(0).cancelled);
}

TEST_CASE_METHOD(Rig, "an agent's status and skew are kept, and outlast its link") {
  {
    const ScriptedAgent agent(*this, "edge", {},
                              {.notices = {"old"}, .wall_time = WallNow() + 61min});
    agent.Say(
        link::AgentStatus{.pending_windows = 3, .notices = {"new"}, .plans = {{"p", "bad\xff"}}});
  }
  const AgentRecord agent = Must(FindAgent(*store, "edge"));
  CHECK(agent.status.value_or(link::AgentStatus()).pending_windows == 3);
  CHECK(agent.status.value_or(link::AgentStatus()).plans.at(0).problem == "bad\uFFFD");
  CHECK(agent.facts.notices == std::vector<std::string>{"new"});
  CHECK(agent.facts.skew > 30min);
  CHECK(agent.facts.skew <= 61min);
}

TEST_CASE_METHOD(Rig, "a removed agent is sent away for good, and its results stay") {
  const ScriptedAgent agent(*this, "edge");
  const Session session = Start();
  agent.Upload(ChunkOf(session, 0, ProfileOf({{"f", 1}})));
  Must(services.sessions.RemoveAgent(session.runs.at(0).agent_id, WallNow()));
  CHECK(agent.inbox->Last<link::Problem>().code == Code::kRefused);
  CHECK(ScriptedAgent(*this, "edge").inbox->Last<link::Problem>().code == Code::kRefused);
  CHECK(Must(store->fleet().ListAgents(0, 10)).empty());
  CHECK_THAT(Judge(Find(session)).reason, Has("removed"));
  CHECK(Find(session).runs.at(0).progress.windows_committed == 1);
}

}  // namespace
}  // namespace sonde
