#include <cmath>
#include <csignal>
#include <filesystem>

#include "agent/process/cgroup.h"
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "tests/recording/own_cgroup.h"
#include "tests/recording/recorded.h"
#include "tests/support/go_toolchain.h"
#include "tests/support/test.h"

#define SKIP_WITHOUT_ROOT() \
  if (geteuid() != 0) SKIP_TEST("needs root")

namespace sonde {
namespace {

using namespace std::chrono_literals;

Arguments WithPerf(Arguments flags = {}) {
  flags.insert(flags.begin(), {"--sampler", "perf"});
  return flags;
}

std::set<std::string> PidsOf(const Recorded& recorded) {
  std::set<std::string> pids;
  for (const RecordedStack& stack : recorded.stacks) pids.insert(stack.labels.at("pid"));
  return pids;
}

}  // namespace

TEST_CASE("A command's children get whole stacks and their true shares") {
  SKIP_WITHOUT_ROOT();
  const Recorded recorded =
      RecordCommand({"sh", "-c", "$0 0.5; true", Workload("split")}, WithPerf({"--hz", "499"}));
  INFO(recorded.Describe());
  CHECK(recorded.profile.quality.samplers == std::set<std::string>{"perf"});
  CHECK(recorded.PercentComplete() > 98);
  const double sixty = recorded.Percent([](const auto& stack) {
    return stack.Passes({"_start", "main", "sixty"}) && stack.labels.at("comm") == "split";
  });
  CHECK(std::abs(sixty - 60) < 10);
}

TEST_CASE("A stack beyond the copy is incomplete and keeps its leaf end") {
  SKIP_WITHOUT_ROOT();
  // A frame takes 200 bytes on average.
  CHECK(RecordCommand({Workload("deep"), "250", "0.2"}, WithPerf()).PercentIn("main") > 95);
  const Recorded recorded = RecordCommand({Workload("deep"), "500", "0.2"}, WithPerf());
  CHECK(recorded.Percent([](const auto& s) { return !s.IsComplete() && s.Has("leaf"); }) > 95);
  CHECK(recorded.profile.quality.incomplete.contains("beyond_stack_copy"));
}

TEST_CASE("The time of children too brief for a tick is reported as missed") {
  SKIP_WITHOUT_ROOT();
  const Recorded recorded =
      RecordCommand({Workload("lifecycle"), "children", "100"}, WithPerf({"--hz", "99"}));
  INFO(recorded.Describe());
  const auto reported = recorded.profile.Total() + recorded.profile.quality.missed_cpu;
  CHECK(std::abs(static_cast<double>(reported) / std::stod(recorded.outcome.out) - 1) < 0.2);
}

TEST_CASE("Samples that find the ring full are counted as lost") {
  SKIP_WITHOUT_ROOT();
  const Subprocess target({Workload("split"), "600"});
  Recorder recorder(WithPerf({"--pid", std::to_string(target.pid()), "--duration", "10m"}));
  recorder.AwaitStart();
  recorder.process().Signal(SIGSTOP);
  AwaitCpuTime(target.pid(), 600ms);  // A ring holds 256 samples.
  recorder.process().Signal(SIGCONT);
  const Quality quality = recorder.Stop().profile.quality;
  CHECK(quality.lost > 0);
  CHECK(quality.lost + quality.samples > 560);
}

TEST_CASE("A pid covers old and new threads by their names, across a dlopen and an exec") {
  SKIP_WITHOUT_ROOT();
  Subprocess target(
      {Workload("lifecycle"), "threads", Workload("relay.so"), Workload("split"), "0.5"});
  AwaitCpuTime(target.pid(), 20ms);
  Recorder recorder(WithPerf({"--pid", std::to_string(target.pid()), "--duration", "10m"}));
  recorder.AwaitStart();
  AwaitCpuTime(target.pid(), 50ms);
  target.Signal(SIGUSR1);
  const Recorded recorded = recorder.Wait();
  INFO(recorded.Describe());
  const auto names_in = [&](const std::string& function) {
    std::set<std::string> names;
    for (const RecordedStack& stack : recorded.stacks) {
      if (stack.Has(function))
        names.insert(stack.labels.at("comm") + "/" + stack.labels.at("thread"));
    }
    return names;
  };
  CHECK(names_in("old_thread") == std::set<std::string>{"lifecycle/lifecycle"});
  CHECK(names_in("new_thread").contains("lifecycle/newcomer"));
  CHECK(names_in("sixty") == std::set<std::string>{"split/split"});
  CHECK(recorded.PercentIn("relay") > 3);
}

TEST_CASE("A pid does not cover child processes") {
  SKIP_WITHOUT_ROOT();
  const TemporaryDirectory directory;
  Subprocess shell({"sh", "-c", "while [ ! -e go ]; do :; done; $0 0.2; true", Workload("split")},
                   {.directory = directory.path()});
  Recorder recorder(WithPerf({"--pid", std::to_string(shell.pid()), "--duration", "10m"}));
  recorder.AwaitStart();
  AwaitCpuTime(shell.pid(), 50ms);
  directory.Write("go", "");
  const Recorded recorded = recorder.Wait();
  CHECK(PidsOf(recorded) == std::set{std::to_string(shell.pid())});
  CHECK(recorded.profile.quality.missed_cpu < 100'000'000);
}

TEST_CASE("A name covers processes that start later, until they become another program") {
  SKIP_WITHOUT_ROOT();
  const TemporaryDirectory directory;
  const std::string name = UniqueName("n");
  const std::string program = directory.Copy(Workload("lifecycle"), name);
  const Subprocess bystander({Workload("deep"), "8", "600"});
  Recorder recorder(WithPerf({"--name", name, "--duration", "10m"}));
  recorder.AwaitStart();
  Subprocess late({program, "threads", Workload("relay.so"), Workload("split"), "0.5"});
  AwaitCpuTime(late.pid(), 300ms);
  late.Signal(SIGUSR1);
  late.Wait();
  const Recorded recorded = recorder.Stop();
  INFO(recorded.Describe());
  CHECK(PidsOf(recorded) == std::set{std::to_string(late.pid())});
  CHECK(recorded.PercentIn("old_thread") > 20);
  CHECK(recorded.PercentIn("sixty") == 0);
}

TEST_CASE("A cgroup covers a process that enters and forks, by its container, until it leaves") {
  SKIP_WITHOUT_ROOT();
  const auto mounts = ParseCgroupMounts(Must(ReadFile("/proc/self/mountinfo")));
  if (mounts.empty() || !mounts[0].is_version_2) SKIP_TEST("needs a cgroup2 mount");
  if (Must(ReadFile("/proc/self/cgroup")).find("perf_event") != std::string::npos) {
    SKIP_TEST("needs the perf_event controller in version 2");
  }
  const OwnCgroup parent(mounts[0].directory + "/" + UniqueName("sonde"));
  if (!parent.made()) SKIP_TEST("needs a writable cgroup2 mount");
  const std::string id = ToHex(RandomBytes(32));
  const OwnCgroup container(parent.directory() + "/docker-" + id + ".scope");
  const OwnCgroup outside(parent.directory() + "/outside");

  Recorder recorder(WithPerf({"--cgroup", container.directory(), "--duration", "10m"}));
  recorder.AwaitStart();
  OutputOf(container.Running({"sh", "-ec", "$0 0.3; echo $$ > $1/cgroup.procs; exec $2 8 0.3",
                              Workload("split"), outside.directory(), Workload("deep")}));
  const Recorded recorded = recorder.Stop();
  INFO(recorded.Describe());
  CHECK(recorded.Percent([&](const auto& stack) {
    return stack.Passes({"_start", "main", "sixty"}) && LabelValue(stack.labels, "container") == id;
  }) > 45);
  CHECK(recorded.profile.Total() > 200'000'000);
  CHECK(recorded.PercentIn("leaf") == 0);
  CHECK(recorded.profile.quality.missed_cpu == 0);
}

TEST_CASE("Processes that the descriptors do not suffice for are left out with a note") {
  SKIP_WITHOUT_ROOT();
  const TemporaryDirectory directory;
  const std::string name = UniqueName("n");
  const std::string program = directory.Copy("/bin/sh", name);
  // The rings take two for each CPU, and so does each of the 41 processes.
  const long limit = 64 + 8 * sysconf(_SC_NPROCESSORS_ONLN);
  const Subprocess family(
      {"unshare", "--pid", "--fork", "--kill-child", program, "-c",
       "for i in $(seq 40); do (sleep 600; true) & done; echo ready; while :; do :; done"});
  REQUIRE(WaitUntil([&] { return family.Out() == "ready\n"; }));
  const Recorded recorded = Recorder(WithPerf({"--name", name, "--duration", "1s"}),
                                     {"prlimit", "--nofile=" + std::to_string(limit)})
                                .Wait();
  CHECK_THAT(recorded.outcome.err, Has("too few file descriptors are left"));
  CHECK(recorded.profile.Total() > 0);
}

TEST_CASE("Everything means the profiler's PID namespace") {
  SKIP_WITHOUT_ROOT();
  const Subprocess outside({Workload("deep"), "8", "600"});
  const Recorded recorded = Recorder(WithPerf({"--all", "--duration", "1s", "--hz", "199"}),
                                     {"unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
                                      "$0 600 & exec \"$@\"", Workload("split")})
                                .Wait();
  INFO(recorded.Describe());
  CHECK(recorded.Percent([](const auto& s) { return s.Passes({"_start", "main", "sixty"}); }) > 20);
  CHECK(recorded.PercentIn("leaf") == 0);
}

TEST_CASE("A Go program gets stacks, and a note that its labels are not seen") {
  SKIP_WITHOUT_ROOT();
  const auto go = GoToolchain::System();
  if (!go) SKIP_TEST("needs go");
  const Recorded recorded = RecordCommand({go->Build("tenants.go"), "0.5"}, WithPerf());
  INFO(recorded.Describe());
  CHECK(recorded.Percent([](const auto& stack) {
    return stack.Passes({"runtime.goexit", "main.serve", "main.work"});
  }) > 50);
  CHECK_THAT(recorded.outcome.err, Has("sees no Go labels"));
}

TEST_CASE("Asking for a program's labels fails before the command runs") {
  SKIP_WITHOUT_ROOT();
  const TemporaryDirectory directory;
  const auto record = [&](const std::string& flag, const std::string& value) {
    return Run({Program("sonde"), "record", "--sampler", "perf", flag, value, "--", "touch", "ran"},
               {.directory = directory.path()});
  };
  for (const Outcome& outcome : {record("--by", "comm,tenant"), record("--where", "tenant=a")}) {
    CHECK(outcome.code == 125);
    CHECK_THAT(outcome.err, Has("\"tenant\"; use the bpf sampler"));
  }
  CHECK(std::filesystem::is_empty(directory.path()));
  CHECK(record("--by", "comm,thread").code == 0);
}

}  // namespace sonde
