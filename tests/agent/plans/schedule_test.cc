// Schedules, runs that wait for their time, and the agent's status.
#include <sys/resource.h>

#include <csignal>
#include <set>

#include "tests/agent/plans/device.h"
#include "tests/support/files.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;
using link::RunEnd;

TEST_CASE_METHOD(Device, "an agent without plans asks for no timer") {
  CHECK_FALSE(next.has_value());
  Connect({});
  CHECK_FALSE(next.has_value());
  Connect({Schedule(1h)});
  Connect({});
  Pass(2h);
  CHECK(started.size() == 1);
}

TEST_CASE_METHOD(Device,
                 "a schedule runs once in each period with no controller, and all arrives") {
  const link::Plan plan = Schedule(1h, 10min);
  Give({plan});
  Pass(72h);
  REQUIRE(started.size() == 72);
  std::set<Duration> delays;
  for (int hour = 0; hour < 72; ++hour) delays.insert(started[hour].age - hour * 1h);
  CHECK(delays.size() == 72);
  CHECK(*delays.begin() >= 0s);
  CHECK(*delays.rbegin() < 10min);

  Connect({plan});
  CHECK(reports.size() == Scheduler::kMostDelivering);
  Serve();
  CHECK(committed.size() == 72);
  for (const Started& run : started) {
    const link::RunReport& report = reports.at(run.order.session);
    CHECK(report.phase == link::RunPhase::kFinished);
    const link::Origin origin = report.origin.value_or(link::Origin());
    CHECK(origin ==
          link::Origin{run.order, "s", "regular", "schedule", "", "first", run.at, origin.wall_at});
  }
  CHECK(dispatcher->settled());
  reports.clear();
  Restart();
  Connect({plan});
  CHECK(reports.empty());
  CHECK(LatestStatus().plans == std::vector{link::PlanState{"s", "", 72, 0}});
}

TEST_CASE_METHOD(Device, "an agent that keeps crashing neither starves nor floods a schedule") {
  Give({Schedule(10min, 1min)});
  while (age < 100min - 7s) {
    Pass(7s);
    Restart();
  }
  CHECK(started.size() == 10);
}

TEST_CASE_METHOD(Device, "a host that keeps losing power runs a schedule late, and never early") {
  const Duration uptime = GENERATE(as<Duration>(), 10s, 50s, 7min, 25min);
  Give({Schedule(30min)});
  while (age < 4h) {
    Pass(uptime);
    Reboot();
  }
  REQUIRE(started.size() >= 3);
  for (size_t i = 1; i < started.size(); ++i) CHECK(started[i].age - started[i - 1].age >= 29min);
}

TEST_CASE_METHOD(Device, "a clean shutdown keeps all the time that has passed") {
  Give({Schedule(1h)});
  Pass(50min);
  dispatcher->Shutdown();
  Advance();
  Reboot();
  Pass(20min);
  REQUIRE(started.size() == 2);
  CHECK(started[1].age == 1h);
}

TEST_CASE_METHOD(Device, "turns that passed while the agent was away are counted, not made up") {
  Give({Schedule(1h)});
  Pass(1min);
  Restart(5h + 58min);
  Pass(61min);
  REQUIRE(started.size() == 3);
  CHECK(started[2].age - started[1].age == 1h);
  Connect({Schedule(1h)});
  CHECK(LatestStatus().plans.at(0).missed == 4);
}

TEST_CASE_METHOD(Device, "the runs of a schedule that leaves no pause never overlap") {
  Give({Schedule(30s, 30s)});
  Pass(1h);
  CHECK(started.size() > 60);
  for (size_t i = 1; i < started.size(); ++i) CHECK(started[i].at - started[i - 1].at >= 30s);
}

TEST_CASE_METHOD(Device,
                 "a schedule from the configuration needs no controller, and outlasts one") {
  link::Plan plan = Schedule(24h);
  plan.id.clear();
  options.planner.plans = {plan};
  Restart();
  Connect({});
  CHECK(LatestStatus().plans == std::vector{link::PlanState{"regular", "", 1, 0}});
  CHECK(ends.begin()->second == started.at(0).at + 30s);
  options.planner.plans[0].every = 1h;
  Restart();
  Pass(61min);
  CHECK(started.size() == 2);
}

TEST_CASE_METHOD(Device, "plans that the spool lost return with the next Wanted") {
  Give({Schedule(1h)});
  Pass(1min);
  SECTION("when they are unreadable") {
    Must(spool.PutState("plans.1", "rubbish"));
    Must(spool.PutState("plan_clocks", "sonde plan clocks 1\nfirst\n9e99\n73 x"));
    Restart();
    Pass(2h);
    CHECK(started.size() == 1);
  }
  SECTION("when it is replaced while the agent runs") { spool = *Spool::Open(":memory:", 4 << 20); }
  Give({Schedule(1h)});
  started.clear();
  Restart();
  Pass(1h);
  CHECK_FALSE(started.empty());
}

TEST_CASE_METHOD(Device, "a plan that cannot run says why") {
  link::Plan plan = Schedule(1h);
  std::string why;
  uint64_t missed = 0;
  SECTION("the policy") {
    options.scheduler.policy.max_hz = 50;
    why = "--max-hz";
  }
  SECTION("nonsense") {
    plan.every = {};
    why = "every";
  }
  SECTION("the sampler") {
    sampler_failure = why = "missing CAP_BPF";
    missed = 2;
  }
  Restart();
  Connect({plan});
  Pass(90min);
  CHECK(started.empty());
  CHECK(reports.size() == missed);
  const link::PlanState state = LatestStatus().plans.at(0);
  CHECK_THAT(state.problem, Has(why));
  CHECK(state.fired == 0);
  CHECK(state.missed == missed);
}

TEST_CASE_METHOD(Device, "a plan's run stops when the controller cancels or refuses it") {
  Connect({Schedule(1h)});
  link::RunOrder order = started.at(0).order;
  order.started = order.cancelled = true;
  SECTION("cancels") { Receive(link::Wanted{{order}, {Schedule(1h)}}); }
  SECTION("refuses") { Receive(link::RunClosed{order.session, "no"}); }
  CHECK(ends.at(order.session) == now);
}

TEST_CASE_METHOD(Device, "a status is sent for each connection, and then only when it changes") {
  Connect({Schedule(1h)});
  Pass(1min);
  Serve();
  Connect({Schedule(1h)});
  Pass(1min);
  statuses.clear();
  Connect({Schedule(1h)});
  Pass(50min);
  CHECK(statuses.empty());
  Pass(10min);
  CHECK(statuses.size() == 1);
  dispatcher->OnDisconnected();
  Connect({Schedule(1h)});
  CHECK(statuses.size() == 2);
  CHECK(statuses.back().pending_windows == 1);
}

TEST_CASE_METHOD(Device, "a run waits for its time, with the link down and through a restart") {
  Receive(link::Wanted{{{.session = "a", .starts_in = 1h, .start_within = 1min}}});
  CHECK(reports.empty());
  dispatcher->OnDisconnected();
  Pass(10min);
  Restart(10min);
  Pass(2h);
  Restart();
  REQUIRE(started.size() == 1);
  CHECK(started[0].age == 1h);
  Receive(link::Wanted{{{.session = "a"}}});
  CHECK(reports.at("a").end == RunEnd::kDuration);
}

TEST_CASE_METHOD(Device, "a waiting run does not start") {
  link::RunOrder order{.session = "a", .starts_in = 1h, .start_within = 1min};
  Receive(link::Wanted{{order}});
  SECTION("once it is cancelled") {
    order.cancelled = true;
    Receive(link::Wanted{{order}});
    CHECK(reports.at("a").end == RunEnd::kCancelled);
  }
  SECTION("once it is no longer wanted") { Connect({}); }
  SECTION("when the agent is back too late") {
    Restart(62min);
    Receive(link::Wanted{{{.session = "a"}}});
    CHECK_THAT(reports.at("a").reason, Has("2m later"));
  }
  Restart();
  Pass(2h);
  CHECK(started.empty());
}

TEST_CASE_METHOD(Device, "after a reboot a run waits until the controller says again how long") {
  Receive(link::Wanted{{{.session = "a", .starts_in = 1h}}});
  Reboot();
  Pass(3h);
  const BootTime told = now;
  Receive(link::Wanted{{{.session = "a", .starts_in = 5min}}});
  Pass(1h);
  REQUIRE(started.size() == 1);
  CHECK(started[0].at == told + 5min);
}

// Every write to a file fails while it lives, as on a disk with no room at all.
struct FullDisk {
  FullDisk() {
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit none{0, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &none);
  }
  ~FullDisk() {
    setrlimit(RLIMIT_FSIZE, &before);
    std::signal(SIGXFSZ, handler);
  }

  sighandler_t handler = std::signal(SIGXFSZ, SIG_IGN);
  rlimit before{};
};

TEST_CASE("a run that ends offline on a full disk still tells its end and its loss") {
  const TemporaryDirectory directory;
  Device device;
  device.spool = Must(Spool::Open(directory / "spool.db", 4 << 20));
  device.Restart();
  device.Give({Schedule(1h)});
  device.Pass(1s);
  REQUIRE(device.started.size() == 1);
  {
    const FullDisk full;
    device.Pass(5min);
  }
  SECTION("at once") {}
  SECTION("after a restart, if there was room meanwhile") {
    device.Pass(2min);
    device.Restart();
  }
  device.Connect({});
  const link::RunReport& report = device.reports.at(device.started[0].order.session);
  CHECK(report.end == link::RunEnd::kDuration);
  CHECK(report.windows == 1);
  CHECK_THAT(report.loss, Has("spool"));
}

TEST_CASE_METHOD(Device, "of the runs that a full disk refuses, those past a limit are counted") {
  const TemporaryDirectory directory;
  spool = Must(Spool::Open(directory / "spool.db", 4 << 20));
  Restart();
  Give({Schedule(1min)});
  Pass(45s);
  {
    const FullDisk full;
    Pass(260min);
  }
  Connect({});
  Serve();
  CHECK(reports.size() == 1 + 256);
  CHECK_THAT(LatestStatus().notices.at(0), Has("runs forgotten: 4:"));
}

TEST_CASE_METHOD(Device, "a plan past the policy's limit is refused until there is room") {
  options.scheduler.policy.max_plans = 1;
  Restart();
  std::vector<link::Plan> plans(3, Schedule(1h));
  plans[0].id = "forbidden";
  plans[0].run.kind = "event";
  plans[2].id = "third";
  Connect(plans);
  CHECK(started.size() == 1);
  CHECK_THAT(LatestStatus().plans.at(2).problem, Has("--max-plans"));
  Connect({plans[0], plans[2]});
  CHECK(started.size() == 2);
  CHECK(LatestStatus().plans.at(1).problem.empty());
}

TEST_CASE_METHOD(Device, "a policy of no plans leaves those of the agent's own file") {
  options.scheduler.policy.max_plans = 0;
  options.planner.plans = {Schedule(1h)};
  options.planner.plans[0].id.clear();
  Restart();
  Connect({Schedule(1h)});
  CHECK(started.size() == 1);
}

TEST_CASE_METHOD(Device, "an agent whose windows are all acknowledged sleeps for a day") {
  options.scheduler.spool_age = 30 * 24h;
  Restart();
  Give({Schedule(1h)});
  Pass(1min);
  Connect({});
  CHECK(next.value() <= now + 15min);
  Serve();
  Pass(1min);
  CHECK(next.value() > now + 23h);
  CHECK_FALSE(dispatcher->punctual());
}

}  // namespace
}  // namespace sonde
