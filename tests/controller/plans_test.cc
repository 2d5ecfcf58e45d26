#include "controller/plans/plans.h"

#include "controller/plans/plan_cache.h"
#include "controller/sessions/sessions.h"
#include "controller/store/session_store.h"
#include "schema/plan_rules.h"
#include "tests/controller/rig.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;
using Ids = std::vector<std::string>;

link::Hello Able() { return {.features = {std::string(link::kFeaturePlans)}}; }

link::Hello Embedded() {
  link::Hello hello = Able();
  hello.embedded = true;
  hello.process = "1";
  return hello;
}

Ids PlansOf(const ScriptedAgent& agent) {
  Ids ids;
  for (const link::Plan& plan : agent.inbox->Last<link::Wanted>().plans) ids.push_back(plan.id);
  return ids;
}

struct PlansTest : Rig {
  static PlanRecord Request(const std::string& agents, const link::Plan& plan = {.every = 1h}) {
    return {.plan = plan, .agents = agents, .created = WallNow(), .created_by = "maker"};
  }

  std::string Create(const std::string& agents, const link::Plan& plan = {.every = 1h}) {
    return Must(plans.Create(Request(agents, plan))).plan.id;
  }

  Coverage CoverageOf(const std::string& id) {
    return Must(plans.Cover({Must(store->plans().Find(id)).value()})).at(0);
  }

  Plans plans{*store, [this](const std::string& id) { services.sessions.Tell(id); }};
};

TEST_CASE_METHOD(PlansTest, "a plan reaches matching agents at once, and those that join later") {
  const ScriptedAgent paris(*this, "paris", {{"region", "eu"}}, Able());
  const ScriptedAgent ohio(*this, "ohio", {{"region", "us"}}, Able());
  link::Plan plan{.name = "hourly", .run = {.hz = 7}, .every = 1h, .jitter = 5min};
  plan.id = Create("region=eu", plan);
  CHECK(paris.inbox->Last<link::Wanted>().plans == std::vector{plan});
  CHECK(PlansOf(ohio).empty());
  CHECK(PlansOf(ScriptedAgent(*this, "rome", {{"region", "eu"}}, Able())) == Ids{plan.id});
  CHECK(PlansOf(ScriptedAgent(*this, "rome", {{"region", "us"}}, Able())).empty());
}

TEST_CASE_METHOD(PlansTest, "pausing and deleting take a plan away, and deleting is for good") {
  const ScriptedAgent agent(*this, "a", {}, Able());
  const std::string id = Create("*");
  Must(plans.Change("schedule", id, PlanStanding::kPaused));
  CHECK(PlansOf(agent).empty());
  Must(plans.Change("schedule", id, PlanStanding::kActive));
  CHECK(PlansOf(agent) == Ids{id});
  CHECK_THAT(MustFail(plans.Change("trigger", id, PlanStanding::kDeleted)), Has("no trigger"));
  Must(plans.Change("schedule", id, PlanStanding::kDeleted));
  Must(plans.Change("schedule", id, PlanStanding::kDeleted));
  CHECK_THAT(MustFail(plans.Change("schedule", id, PlanStanding::kActive)), Has("is deleted"));
  CHECK(PlansOf(agent).empty());
}

TEST_CASE_METHOD(PlansTest, "a plan says which agents have it, and why others cannot run it") {
  const ScriptedAgent good(*this, "good", {}, Able());
  const ScriptedAgent silent(*this, "silent", {}, Able());
  const ScriptedAgent strict(*this, "strict", {}, Able());
  const ScriptedAgent old(*this, "old");
  const std::string id = Create("*");
  good.Say(link::AgentStatus{.plans = {{.plan = id, .fired = 3, .missed = 1}}});
  strict.Say(link::AgentStatus{.plans = {{.plan = id, .problem = "over its policy"}}});

  const Coverage coverage = CoverageOf(id);
  CHECK(std::tuple(coverage.matched, coverage.holding, coverage.waiting, coverage.unable) ==
        std::tuple(4, 1, 1, 2));
  CHECK(coverage.fired == 3);
  CHECK(coverage.missed == 1);
  REQUIRE(coverage.problems.size() == 2);
  CHECK(coverage.problems[0].agent_name == "strict");
  CHECK(coverage.problems[0].reason == "over its policy");
  CHECK_THAT(coverage.problems[1].reason, Has("too old"));
  CHECK(PlansOf(old).empty());

  Must(plans.Change("schedule", id, PlanStanding::kDeleted));
  CHECK(CoverageOf(id).lingering == 1);
  good.Say(link::AgentStatus{});
  CHECK(CoverageOf(id).lingering == 0);
}

TEST_CASE_METHOD(PlansTest, "a daemon is spared what needs the SDK, and what both get is flagged") {
  const ScriptedAgent daemon(*this, "daemon", {}, Able());
  const ScriptedAgent program(*this, "program", {}, Embedded());
  const std::string both = Create("*");
  const std::string fired = Create("*", {.name = "slow", .condition = "sdk", .cooldown = 1s});
  const std::string heap = Create("*", {.run = {.kind = "heap"}, .every = 1h});
  CHECK(PlansOf(daemon) == Ids{both});
  CHECK(PlansOf(program) == Ids{both, fired, heap});
  CHECK(CoverageOf(both).shared == 1);
  CHECK(CoverageOf(fired).shared == 0);
  CHECK_THAT(CoverageOf(fired).problems.at(0).reason, Has("only the SDK"));
}

TEST_CASE_METHOD(PlansTest, "a plan for a pid stays with the one agent that it matched") {
  const link::Plan plan{.run = {.target = "pid", .target_value = "42"}, .every = 1h};
  const ScriptedAgent first(*this, "first", {}, Able());
  const std::string id = Create("*", plan);
  const ScriptedAgent second(*this, "second", {}, Able());
  CHECK(PlansOf(first) == Ids{id});
  CHECK(PlansOf(second).empty());
  CHECK_THAT(MustFail(plans.Create(Request("*", plan))), Has("exactly one agent"));
}

TEST_CASE_METHOD(PlansTest, "past the limits a plan is visibly held back, or refused") {
  Ids ids;
  for (int64_t i = 0; i < kMaxPlans; ++i) ids.push_back(Create("*"));
  CHECK_THAT(MustFail(plans.Create(Request("*"))), Has("256 schedules and triggers"));
  const ScriptedAgent agent(*this, "a", {}, Able());
  CHECK(PlansOf(agent) == Ids(ids.begin(), ids.begin() + 64));
  CHECK_THAT(CoverageOf(ids[64]).problems.at(0).reason, Has("64 older plans"));

  Must(plans.Change("schedule", ids[0], PlanStanding::kDeleted));
  CHECK(PlansOf(agent).back() == ids[64]);
  Create("*");
}

TEST_CASE_METHOD(PlansTest, "a run of a deleted plan lands, and is put down to the plan's maker") {
  const ScriptedAgent agent(*this, "a", {}, Able());
  const std::string id = Create("*");
  Must(plans.Change("schedule", id, PlanStanding::kDeleted));

  const Session late{{.id = "0123456789abcdef"}};
  link::Chunk chunk = ChunkOf(late, 0, ProfileOf({{"work", 5}}));
  chunk.origin = link::Origin{.order = {.session = late.record.id},
                              .plan = id,
                              .plan_name = id,
                              .kind = "schedule",
                              .boot_id = chunk.boot_id,
                              .at = chunk.start};
  CHECK(agent.Upload(chunk).state == link::Receipt::State::kCommitted);
  const auto sessions = Must(store->sessions().ListSessions({.plan = id}, INT64_MAX, 10));
  REQUIRE(sessions.size() == 1);
  CHECK(sessions[0].record.created_by == "maker");
}

TEST_CASE_METHOD(PlansTest, "plans are parsed again only when the store has changed them") {
  PlanCache cache;
  const std::string id = Create("*");
  const auto first = Must(cache.Get(*store));
  CHECK(Must(cache.Get(*store)) == first);
  Must(store->plans().SetStanding(id, PlanStanding::kPaused));
  CHECK(Must(cache.Get(*store)) != first);
}

}  // namespace
}  // namespace sonde
