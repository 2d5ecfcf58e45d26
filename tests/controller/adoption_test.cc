#include "controller/sessions/adoption.h"

#include "base/sqlite.h"
#include "controller/query/aggregate.h"
#include "controller/query/history.h"
#include "controller/sessions/boot_guess.h"
#include "controller/sessions/state.h"
#include "controller/store/maintenance_store.h"
#include "controller/store/plan_store.h"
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
  // A run of one window, which began `at` after its boot.
  link::Receipt Run(const ScriptedAgent& agent, const std::string& id, Duration at) {
    origin.at = BootTime(at);
    link::Chunk chunk = Window(runs++, id);
    chunk.start = origin.at;
    chunk.end = origin.at + 10s;
    link::Receipt receipt = agent.Upload(chunk);
    agent.Say(Last(1, id));
    return receipt;
  }
  int64_t TotalUntil(WallTime end) {
    return Must(QueryHistory(*store, {}, {.range = {WallTime(), end}})).profile.Total();
  }
  Session Own() { return Find({{.id = "own"}}); }

  uint64_t runs = 0;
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
  // No answer, since any would make the agent drop the run.
  const size_t before = agent.inbox->messages.size();
  agent.Say(Window(0, "more"));
  agent.Say(link::RunReport{.session = "more", .epoch = 7, .origin = origin});
  CHECK_FALSE(agent.inbox->closed);
  agent.Say(Last(0, "more"));
  CHECK(agent.inbox->closed);
  CHECK(agent.inbox->messages.size() == before);
  const std::string id = agent.inbox->Last<link::Welcome>().agent_id;
  CHECK_THAT(Adopt(*store, id, "more", origin, WallNow()).error().message, Has("at most 20000"));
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

TEST_CASE_METHOD(AdoptionTest, "the runs of a boot in 1970 keep their spacing, in any order") {
  const ScriptedAgent agent(*this, "edge");
  origin.boot_id = "earlier";
  const int stride = GENERATE(1, 29, 71);
  for (int i = 0; i < 72; ++i) {
    const int hour = i * stride % 72;
    Run(agent, std::to_string(hour), hour * 1h);
  }
  const WallTime first = Find({{.id = "0"}}).record.created;
  for (int hour = 0; hour < 72; ++hour) {
    const Session session = Find({{.id = std::to_string(hour)}});
    CHECK(session.record.created == first + hour * 1h);
    CHECK(Must(store->windows().ListWindows(session.record.id, session.runs.at(0).agent_id))
              .at(0)
              .start == first + hour * 1h);
  }
  CHECK(TotalUntil(WallNow() - 1h) == 72 * 5);
}

TEST_CASE_METHOD(AdoptionTest, "estimated windows overlap only on the clock of one boot") {
  const ScriptedAgent agent(*this, "edge");
  for (const std::string boot : {"first", "second"}) {
    origin.boot_id = boot;
    Run(agent, boot, 1min);
  }
  CHECK(TotalUntil(WallNow()) == 10);
  Run(agent, "again", 1min);
  CHECK(TotalUntil(WallNow()) == 10);
}

TEST_CASE_METHOD(AdoptionTest, "the clocks of an export place the runs of its boot") {
  const ScriptedAgent agent(*this, "edge");
  origin.boot_id = "exported";
  Run(agent, "before", 1h);
  link::Hello hello;
  hello.boot_id = "exported";
  hello.boot_time = BootTime(5h);
  hello.wall_time = kNewYear;
  Must(GuessExportedBoot(store->fleet(), agent.inbox->Last<link::Welcome>().agent_id, hello,
                         WallNow()));
  Run(agent, "own", 2h);
  CHECK(Find({{.id = "before"}}).record.created == kNewYear - 4h);
  CHECK(Own().record.created == kNewYear - 3h);
}

TEST_CASE("a clock that starts from the same old date at each boot is not believed") {
  const WallTime image = kNewYear - 24h * 700;
  CHECK(EstimateStart({.wall_at = image + 5h}, image - kNewYear, kNewYear) == kNewYear - 10s);
}

TEST_CASE_METHOD(AdoptionTest,
                 "retention refuses a late run only if it may be one that it forgot") {
  const ScriptedAgent agent(*this, "edge");
  Run(agent, "own", 40min);
  Must(store->maintenance().NoteEndedSessions(WallNow()));
  Must(store->maintenance().DeleteSession("own"));
  CHECK(Run(agent, "older", 30min).state == State::kCommitted);
  Must(Must(Database::Open(directory / "controller.db")).ExecuteScript("DELETE FROM tombstones"));
  CHECK_THAT(Run(agent, "oldest", 20min).reason, Has("no longer keeps"));
  origin.boot_id = "earlier";
  CHECK(Run(agent, "guessed", 20min).state == State::kCommitted);
}

TEST_CASE_METHOD(AdoptionTest, "a plan is credited only with runs that it could have started") {
  const ScriptedAgent chosen(*this, "a");
  const ScriptedAgent other(*this, "b");
  Must(store->plans().Add({.plan = {.id = "p", .run = origin.order, .condition = "cpu"},
                           .agents = "agent=a",
                           .created_by = "maker"},
                          10));
  origin.plan = "p";
  const auto credited = [&](const ScriptedAgent& agent, const std::string& id) {
    Run(agent, id, 1min);
    const SessionRecord record = Find({{.id = id}}).record;
    CHECK(record.origin.plan.empty() == record.created_by.empty());
    return record.created_by == "maker";
  };
  CHECK(credited(chosen, "fits"));
  CHECK_FALSE(credited(other, "agent"));
  origin.order.target = "pid";
  origin.order.target_value = "7";
  CHECK(credited(chosen, "narrowed"));
  origin.kind = "schedule";
  CHECK_FALSE(credited(chosen, "kind"));
  origin.kind = "trigger";
  origin.order.hz = 999;
  CHECK_FALSE(credited(chosen, "rate"));
}

TEST_CASE_METHOD(AdoptionTest, "a result whose session is deleted meanwhile is not complete") {
  const ScriptedAgent agent(*this, "edge");
  origin.at = BootTime(1h);
  agent.Upload(Window(0));
  agent.Upload(Window(1));
  agent.Say(Last(2));
  const Session session = Own();
  CHECK(Must(QuerySession(*store, session, {})).complete);
  Must(Must(Database::Open(directory / "controller.db"))
           .ExecuteScript("DELETE FROM windows WHERE sequence = 0"));
  CHECK_FALSE(Must(QuerySession(*store, session, {})).complete);
  CHECK_FALSE(Must(QueryHistory(*store, {}, {.range = {WallTime(), WallNow() + 1h}})).complete);
}

}  // namespace
}  // namespace sonde
