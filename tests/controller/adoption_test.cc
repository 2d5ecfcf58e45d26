#include "controller/sessions/adoption.h"

#include "base/sqlite.h"
#include "controller/sessions/state.h"
#include "tests/controller/rig.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;
using State = link::Receipt::State;

constexpr WallTime kNewYear = std::chrono::sys_days(std::chrono::year(2024) / 1 / 1);

struct AdoptionTest : Rig {
  link::Chunk Window(uint64_t sequence, const std::string& id = "own") const {
    link::Chunk chunk = ChunkOf({{.id = id}}, sequence, ProfileOf({{"f", 5}}));
    chunk.boot_id = origin.boot_id;
    chunk.origin = origin;
    return chunk;
  }
  link::RunReport Last(uint32_t windows, const std::string& id = "own") const {
    return {.session = id,
            .phase = link::RunPhase::kFinished,
            .end = link::RunEnd::kDuration,
            .matched = true,
            .windows = windows,
            .epoch = 7,
            .origin = origin};
  }
  Session Own() { return Find({{.id = "own"}}); }

  // A scripted agent has been up for an hour.
  link::Origin origin{.order = {.hz = 19},
                      .plan_name = "hot",
                      .kind = "trigger",
                      .cause = "busy",
                      .boot_id = "boot",
                      .at = BootTime(40min)};
};

TEST_CASE_METHOD(AdoptionTest,
                 "a run that a plan started becomes one session, however often it is told") {
  const WallTime before = WallNow();
  const ScriptedAgent agent(*this, "edge");
  const WallTime after = WallNow();
  origin.plan = "never-made";
  for (int time = 0; time < 2; ++time) {
    CHECK(agent.Upload(Window(0)).state == State::kCommitted);
    agent.Say(Last(1));
    CHECK(std::get<link::RunClosed>(agent.inbox->messages.back()) == link::RunClosed{"own", ""});
  }
  CHECK(Must(store->sessions().ListSessions(INT64_MAX, 10)).size() == 1);
  const Session session = Own();
  CHECK(Judge(session).complete);
  CHECK(session.runs.at(0).progress.windows_committed == 1);
  CHECK(session.record.request.hz == 19);
  CHECK(session.record.origin.name == "hot");
  CHECK(session.record.origin.cause == "busy");
  CHECK(session.record.origin.plan.empty());
  CHECK_FALSE(session.record.origin.estimated);
  CHECK(session.record.created >= before - 20min);
  CHECK(session.record.created <= after - 20min);
}

TEST_CASE_METHOD(AdoptionTest, "an adopted run can be cancelled") {
  const ScriptedAgent agent(*this, "edge");
  agent.Say(link::RunReport{.session = "own", .epoch = 7, .origin = origin});
  Must(services.sessions.Cancel("own", WallNow()));
  CHECK(agent.inbox->Last<link::Wanted>().runs.at(0).session == "own");
  CHECK(agent.inbox->Last<link::Wanted>().runs.at(0).cancelled);
}

TEST_CASE_METHOD(AdoptionTest, "a backlog of an agent's own runs costs it no Wanted") {
  const ScriptedAgent agent(*this, "edge");
  const size_t before = agent.inbox->messages.size();
  for (const std::string id : {"a", "b", "c"}) agent.Say(Last(0, id));
  CHECK(agent.inbox->messages.size() == before + 3);
}

TEST_CASE_METHOD(AdoptionTest, "each agent adds its own run to a session that was forgotten") {
  const ScriptedAgent one(*this, "a");
  const ScriptedAgent two(*this, "b");
  const ScriptedAgent odd(*this, "c");
  origin.kind = "";
  CHECK(one.Upload(Window(0)).state == State::kCommitted);
  CHECK(two.Upload(Window(0)).state == State::kCommitted);
  origin.order.hz = 999;
  CHECK(odd.Upload(Window(0)).state == State::kRejected);
  CHECK(Own().record.origin.kind == "recovered");
  CHECK(Own().runs.size() == 2);
}

TEST_CASE_METHOD(AdoptionTest, "an origin gives no way into another's session") {
  const ScriptedAgent owner(*this, "a");
  const ScriptedAgent other(*this, "b");
  const Session asked = Start({.agents = "agent=a", .hz = 19});
  owner.Upload(Window(0));
  origin.kind = GENERATE("", "trigger");
  for (const std::string& id : {asked.record.id, std::string("own")}) {
    CHECK(other.Upload(Window(0, id)).state == State::kRejected);
    other.Say(Last(0, id));
    CHECK_THAT(other.inbox->Last<link::RunClosed>().refusal, Has("no run in that session"));
    CHECK(Find({{.id = id}}).runs.size() == 1);
    CHECK_FALSE(Judge(Find({{.id = id}})).ended);
  }
}

TEST_CASE_METHOD(AdoptionTest, "an origin that makes no sense is refused with the reason") {
  const ScriptedAgent agent(*this, "edge");
  CHECK_THAT(agent.Upload(Window(0, "a\"b")).reason, Has("letters, digits"));
  origin.order.hz = 0;
  CHECK_THAT(agent.Upload(Window(0)).reason, Has("\"hz\""));
  CHECK(Must(store->sessions().ListSessions(INT64_MAX, 10)).empty());
  CHECK_FALSE(agent.inbox->closed);
}

TEST_CASE_METHOD(AdoptionTest, "a session that was deleted does not come back") {
  const ScriptedAgent agent(*this, "edge");
  agent.Say(Last(0));
  Must(Must(Database::Open(directory / "controller.db"))
           .ExecuteScript("DELETE FROM runs; DELETE FROM sessions"));
  CHECK_THAT(agent.Upload(Window(0)).reason, Has("deleted"));
}

TEST_CASE_METHOD(AdoptionTest, "an agent can make only so many sessions in an hour") {
  const ScriptedAgent agent(*this, "edge");
  agent.Say(Last(0));
  Must(Must(Database::Open(directory / "controller.db"))
           .ExecuteScript(
               "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)"
               " INSERT INTO sessions (id, target, target_value, kind, event, sampler, stacks, hz, "
               "duration, upload_nodes, created, created_by)"
               " SELECT i, '', '', '', '', '', '', 1, 1, 1, 1, '' FROM n;"
               "INSERT INTO runs (session, agent, agent_name, agent_labels, adopted)"
               " SELECT s.id, r.agent, '', '', r.adopted FROM sessions s, runs r WHERE s.id != "
               "'own'"));
  CHECK_THAT(agent.Upload(Window(0, "more")).reason, Has("at most 20000"));
  const std::string id = agent.inbox->Last<link::Welcome>().agent_id;
  CHECK(Must(Adopt(*store, id, "more", origin, WallNow() + 1h)).empty());
}

TEST_CASE_METHOD(AdoptionTest,
                 "windows of a boot that never connected are estimated, and stay apart") {
  const ScriptedAgent agent(*this, "edge");
  origin.boot_id = "earlier";
  origin.at = BootTime(1h);
  origin.wall_at = kNewYear;
  agent.Upload(Window(0));
  agent.Upload(Window(1));
  CHECK(Own().record.origin.estimated);
  const auto windows = Must(store->windows().ListWindows("own", Own().runs.at(0).agent_id));
  CHECK(windows.at(0).start == kNewYear);
  CHECK(windows.at(1).start == kNewYear + 10s);
  CHECK(windows.at(1).estimated);
}

TEST_CASE("a guessed start allows for the agent's skew, and is never in 1970") {
  CHECK(EstimateStart({.wall_at = kNewYear - 1h}, 2h, kNewYear) == kNewYear - 3h);
  CHECK(EstimateStart({.wall_at = WallTime(5s)}, 0s, kNewYear) == kNewYear - 10s);
  CHECK(EstimateStart({.wall_at = kNewYear - 1h}, WallTime() - kNewYear, kNewYear) ==
        kNewYear - 1h);
}

TEST_CASE_METHOD(AdoptionTest, "windows that were counted as lost complete a run when they come") {
  const ScriptedAgent agent(*this, "edge");
  const Session session = Start();
  agent.Finish(session, 2);
  agent.Upload(Window(0, session.record.id));
  CHECK(Find(session).runs.at(0).progress.reason == "1 of 2 windows were lost");
  agent.Upload(Window(1, session.record.id));
  CHECK(Find(session).runs.at(0).progress.reason.empty());
  CHECK(Judge(Find(session)).complete);
  CHECK(agent.Upload(Window(2, session.record.id)).state == State::kRejected);
}

}  // namespace
}  // namespace sonde
