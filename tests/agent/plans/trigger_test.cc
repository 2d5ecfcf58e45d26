#include <unistd.h>

#include "tests/agent/plans/device.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

std::string CauseOf(Device& device) {
  device.Connect({});
  const link::RunReport& report = device.reports.at(device.started.at(0).order.session);
  return report.origin.value_or(link::Origin()).cause;
}

TEST_CASE_METHOD(Device, "a trigger records the busiest process that has stayed above its limit") {
  processes = {{{10, 1, "server"}, 0.79}, {{11, 1, "server"}, 0.1}, {{12, 1, "ser\nver"}, 0.1}};
  Give({CpuTrigger()});
  Pass(1min);
  processes[1].load = 0.9;
  processes[2].load = 1.5;
  Pass(1min);
  REQUIRE(started.size() == 1);
  CHECK(started[0].age == 65s);
  CHECK(started[0].order.target == "pid");
  CHECK(started[0].order.target_value == "12");
  CHECK(CauseOf(*this) == R"(process 12 (ser\x0aver) used 150% CPU, above 80% for 5s)");
}

TEST_CASE_METHOD(Device, "a trigger does not add up") {
  processes = {{{10, 1, "server"}, 1}};
  Give({CpuTrigger()});
  SECTION("short bursts") {
    for (int i = 0; i < 10; ++i) {
      processes[0].load = 1;
      Pass(4s);
      processes[0].load = 0.5;
      Pass(1s);
    }
  }
  SECTION("processes that had the same pid") {
    for (int i = 0; i < 10; ++i) {
      Pass(4s);
      ++processes[0].usage.start_ticks;
    }
  }
  SECTION("time in which it took no readings") {
    Pass(1s);
    now += 1min;
    processes[0].usage.cpu_time += 1min;
    Advance();
  }
  CHECK(started.empty());
}

TEST_CASE_METHOD(Device, "a memory trigger fires above a resident size") {
  link::Plan plan = CpuTrigger();
  plan.condition = "memory";
  plan.threshold = 1 << 30;
  plan.sustained = {};
  processes = {{{10, 1, "server", {}, 1 << 30}}};
  Give({plan});
  Pass(1min);
  processes[0].usage.resident_bytes = 1536 << 20;
  Pass(1min);
  CHECK(started.at(0).age == 61s);
  CHECK(CauseOf(*this) == "process 10 (server) had 1536.0MiB resident, above 1GiB");
}

TEST_CASE_METHOD(Device, "a cooldown outlasts a restart and a reboot, and needs no readings") {
  processes = {{{10, 1, "server"}, 1}};
  Give({CpuTrigger()});
  Pass(1min);
  readings = 0;
  Restart();
  Pass(1min);
  Reboot();
  Pass(7min);
  CHECK(readings == 0);
  Pass(3min);
  REQUIRE(started.size() == 2);
  CHECK(started[1].age - started[0].age >= 10min);
}

TEST_CASE_METHOD(Device, "a trigger whose run cannot start tries again before its cooldown ends") {
  processes = {{{10, 1, "server"}, 1}};
  sampler_failure = "missing CAP_BPF";
  Connect({CpuTrigger()});
  Pass(30s);
  CHECK(LatestStatus().plans.at(0).missed == 1);
  sampler_failure.clear();
  Pass(1min);
  CHECK(started.at(0).age == 5s + Planner::kRetry);
  CHECK(LatestStatus().plans == std::vector{link::PlanState{"t", "", 1, 1}});
}

TEST_CASE_METHOD(Device, "a program fires a trigger by name, at most once in each cooldown") {
  const link::Plan plan{.id = "t", .name = "slow", .condition = "sdk", .cooldown = 1min};
  Connect({plan});
  CHECK_THAT(LatestStatus().plans.at(0).problem, Has("only a program with the SDK"));
  options.planner.embedded = true;
  Restart();
  CHECK_FALSE(next.has_value());
  for (int second = 0; second < 150; ++second) {
    dispatcher->OnTrigger(second == 0 ? "other" : "slow");
    Advance();
    Pass(1s);
  }
  REQUIRE(started.size() == 3);
  CHECK(started[2].at - started[0].at == 2min);
  CHECK(dispatcher->Named() == NamedTriggers{{"slow", started[2].at + 1min}});
  CHECK(readings == 0);
}

TEST_CASE("the gate wakes the agent once for each firing") {
  TriggerGate gate;
  const BootTime now(1h);
  CHECK(gate.Pass("slow", now) == TriggerOutcome::kNotReady);
  gate.Publish({{"slow", now}, {"refused", std::nullopt}});
  CHECK(gate.Pass("other", now) == TriggerOutcome::kUnknown);
  CHECK(gate.Pass("refused", now) == TriggerOutcome::kRefused);
  CHECK(gate.Pass("slow", now - 1s) == TriggerOutcome::kCoolingDown);
  CHECK(gate.Pass("slow", now) == TriggerOutcome::kFired);
  CHECK(gate.Pass("slow", now) == TriggerOutcome::kCoolingDown);
  gate.Reopen("slow");
  CHECK(gate.Pass("slow", now) == TriggerOutcome::kFired);
}

TEST_CASE("readings leave out the agent, and find a process that comes to be covered") {
  UsageReader reader;
  bool covered = false;
  int looks = 0;
  const auto read = [&] {
    return reader.Read({getpid(), getppid()}, [&](pid_t, const std::string&) {
      ++looks;
      return covered;
    });
  };
  for (int i = 0; i < 22; ++i) CHECK(read().empty());
  CHECK(looks == 4);
  covered = true;
  for (int i = 0; i < 9; ++i) read();
  const std::vector<ProcessUsage> usage = read();
  REQUIRE(usage.size() == 1);
  CHECK(usage[0].pid == getppid());
  CHECK(usage[0].resident_bytes > 0);
}

struct SlowDevice : Device {
  Duration EndReadings() override {
    ++passes;
    return pause;
  }

  Duration pause{0};
  int passes = 0;
};

TEST_CASE_METHOD(SlowDevice, "triggers share their passes, which are rarer when they are slow") {
  processes = {{{10, 1, "server"}, 0.1}};
  link::Plan other = CpuTrigger();
  other.id = "other";
  Give({CpuTrigger()});
  Pass(500ms);
  Give({CpuTrigger(), other});
  passes = 0;
  Pass(1min);
  CHECK(passes == 60);
  pause = 10s;
  passes = 0;
  Pass(1min);
  CHECK(passes == 6);
  processes[0].load = 1;
  Pass(30s);
  CHECK(started.size() == 2);
}

TEST_CASE("readers that share a pass do not read a process again") {
  const auto all = [](pid_t, const std::string&) { return true; };
  UsageReader::Pass pass;
  REQUIRE(UsageReader().Read({getppid()}, all, &pass).size() == 1);
  pass.at(getppid()).value().comm = "as first read";
  CHECK(UsageReader().Read({getppid()}, all, &pass).at(0).comm == "as first read");
}

}  // namespace
}  // namespace sonde
