#include <sys/inotify.h>

#include <csignal>

#include "base/file.h"
#include "tests/recording/recorded.h"
#include "tests/support/test.h"

namespace sonde {

using namespace std::chrono_literals;

TEST_CASE("Old and new threads, a late dlopen and an exec are all present and named") {
  SKIP_WITHOUT_BPF();
  Subprocess target(
      {Workload("lifecycle"), "threads", Workload("relay.so"), Workload("split"), "0.7"});
  AwaitCpuTime(target.pid(), 20ms);
  Recorder recorder({"--pid", std::to_string(target.pid()), "--duration", "10m"});
  recorder.AwaitStart();
  AwaitCpuTime(target.pid(), 50ms);
  target.Signal(SIGUSR1);
  const Recorded recorded = recorder.Wait();
  INFO(recorded.Describe());
  CHECK(recorded.PercentComplete() >= 99);
  CHECK(recorded.PercentIn("old_thread") > 3);
  CHECK(recorded.Percent([](const RecordedStack& stack) {
    return stack.Has("new_thread") && stack.labels.at("thread") == "newcomer" &&
           stack.labels.at("comm") == "lifecycle";
  }) > 3);
  CHECK(recorded.Percent([](const auto& stack) {
    return stack.Calls({"main", "threads", "relay"});
  }) > 3);
  CHECK(recorded.Percent([](const RecordedStack& stack) {
    return stack.Calls({"main", "sixty"}) && stack.labels.at("comm") == "split";
  }) > 3);
}

TEST_CASE("A process whose main thread has exited is still named") {
  SKIP_WITHOUT_BPF();
  const Subprocess target({Workload("lifecycle"), "orphans"});
  REQUIRE(WaitUntil([&] { return !ReadLink(fmt::format("/proc/{}/exe", target.pid())).ok(); }));
  Recorder recorder({"--pid", std::to_string(target.pid()), "--duration", "10m"});
  recorder.AwaitStart();
  AwaitCpuTime(target.pid(), 200ms);
  const Recorded recorded = recorder.Stop();
  INFO(recorded.Describe());
  CHECK(recorded.Percent(
            [](const auto& stack) { return stack.IsComplete() && stack.Has("old_thread"); }) > 97);
}

TEST_CASE("400 children of 5 ms each are named, and their total is within 15 percent at 99 Hz") {
  SKIP_WITHOUT_BPF();
  // One round has 200 samples, which could be off by 15% once in some hundred runs by chance alone.
  double sampled = 0;
  double used = 0;
  for (int round = 0; round < 2; ++round) {
    const Recorded recorded =
        RecordCommand({Workload("lifecycle"), "children", "400"}, {"--hz", "99"});
    INFO(recorded.Describe());
    CHECK(recorded.PercentComplete() >= 97);
    CHECK(recorded.Percent([](const auto& stack) {
      return stack.Calls({"main", "brief_work"});
    }) > 50);
    sampled += static_cast<double>(recorded.profile.Total());
    used += std::stod(recorded.outcome.out);
  }
  CHECK(std::abs(sampled / used - 1) <= 0.15);
}

TEST_CASE("A stack through 600 libraries among 60,000 mappings is complete") {
  SKIP_WITHOUT_BPF();
  const TemporaryDirectory directory;
  Arguments command = {Workload("lifecycle"), "libraries"};
  for (int i = 0; i < 600; ++i)
    command.push_back(directory.Copy(Workload("relay.so"), fmt::format("{}.so", i)));
  std::vector<std::string> chain(602, "relay");
  chain[0] = "main";
  chain[1] = "libraries";
  const Recorded recorded = RecordCommand(command, {"--hz", "499"});
  INFO(recorded.Describe());
  CHECK(recorded.PercentComplete() >= 99);
  CHECK(recorded.Where([](const auto& stack) { return stack.Has("relay"); })
            .Percent([&](const auto& stack) { return stack.Calls(chain); }) >= 99);
  CHECK(recorded.profile.quality.in_kernel > recorded.profile.quality.samples / 2);
}

TEST_CASE("The binary of a process that is no target is never opened") {
  SKIP_WITHOUT_BPF();
  const TemporaryDirectory directory;
  const std::string name = UniqueName("target");
  const std::string other = directory.Copy(Workload("deep"), "other");
  const Subprocess target({directory.Copy(Workload("split"), name), "600"});
  const Subprocess bystander({other, "8", "600"});
  const UniqueFd opens(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  REQUIRE(inotify_add_watch(opens.get(), other.c_str(), IN_OPEN) >= 0);
  Recorder recorder({"--name", name, "--duration", "10m"});
  recorder.AwaitStart();
  AwaitCpuTime(bystander.pid(), 100ms);
  AwaitCpuTime(target.pid(), 100ms);
  CHECK(recorder.Stop().PercentIn("main") > 95);
  inotify_event event{};
  CHECK(read(opens.get(), &event, sizeof event) < 0);
}

}  // namespace sonde
