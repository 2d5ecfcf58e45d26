#include <csignal>
#include <filesystem>

#include "tests/recording/recorded.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

std::set<std::string> ValuesOf(const Recorded& recorded, const std::string& key) {
  std::set<std::string> values;
  for (const RecordedStack& stack : recorded.stacks) values.emplace(LabelValue(stack.labels, key));
  return values;
}

}  // namespace

TEST_CASE("A recording by pid has that process alone, and ends with it") {
  SKIP_WITHOUT_BPF();
  Subprocess target({Workload("split"), "600"});
  const Subprocess bystander({Workload("deep"), "8", "600"});
  Recorder recorder({"--pid", std::to_string(target.pid()), "--duration", "10m"});
  recorder.AwaitStart();
  AwaitCpuTime(target.pid(), 300ms);
  target.Signal(SIGKILL);
  const Recorded recorded = recorder.Wait();
  CHECK(recorded.outcome.code == 0);
  CHECK(ValuesOf(recorded, "pid") == std::set{std::to_string(target.pid())});
  CHECK(ValuesOf(recorded, "comm") == std::set<std::string>{"split"});
  CHECK(recorded.PercentIn("main") > 95);
}

TEST_CASE("Sampling ends at the duration even if the profiler is stopped") {
  SKIP_WITHOUT_BPF();
  const Subprocess target({Workload("split"), "600"});
  Recorder recorder({"--pid", std::to_string(target.pid()), "--duration", "1s"});
  recorder.AwaitStart();
  recorder.process().Signal(SIGSTOP);
  AwaitCpuTime(target.pid(), 1500ms);
  recorder.process().Signal(SIGCONT);
  CHECK(recorder.Wait().profile.Total() <= 1'100'000'000);
}

TEST_CASE("A name matches a comm or an executable, also of processes that start later") {
  SKIP_WITHOUT_BPF();
  const TemporaryDirectory directory;
  const std::string stem = UniqueName("n").substr(0, 9);
  // A comm is the name that a program was started by, cut to 15 bytes.
  const std::string by_executable =
      directory.Copy(Workload("split"), stem + "-longer-than-a-comm-1");
  std::filesystem::create_symlink(Workload("split"), directory / (stem + "-2"));
  const std::string near_miss = directory.Copy(Workload("split"), stem + "-x");

  const Subprocess early({by_executable, "600"});
  Recorder recorder({"--name", stem + "-*[0-9]", "--duration", "10m"});
  recorder.AwaitStart();
  Subprocess late({directory / (stem + "-2"), "0.3"});
  Subprocess bystander({near_miss, "0.3"});
  late.Wait();
  bystander.Wait();
  AwaitCpuTime(early.pid(), 100ms);
  const Recorded recorded = recorder.Stop();
  CHECK(ValuesOf(recorded, "pid") ==
        std::set{std::to_string(early.pid()), std::to_string(late.pid())});
  CHECK(recorded.PercentIn("main") > 95);
}

TEST_CASE("A command is recorded with its children and theirs") {
  SKIP_WITHOUT_BPF();
  const Subprocess bystander({Workload("clock_calls"), "600"});
  const Recorded recorded = RecordCommand(
      {"sh", "-c", "$0 0.3 & sh -c \"$1 8 0.3; true\"; wait", Workload("split"), Workload("deep")});
  INFO(recorded.Describe());
  CHECK(recorded.PercentIn("sixty") > 15);
  CHECK(recorded.PercentIn("leaf") > 25);
  CHECK_FALSE(ValuesOf(recorded, "pid").contains(std::to_string(bystander.pid())));
}

TEST_CASE("A target that matches nothing is a failure, and an idle one is not") {
  SKIP_WITHOUT_BPF();
  const TemporaryDirectory directory;
  const auto record = [&](const std::string& flag, const std::string& value) {
    return Run({Program("sonde"), "record", flag, value, "--duration", "100ms"},
               {.directory = directory.path()});
  };
  const Outcome by_name = record("--name", UniqueName("none"));
  CHECK(by_name.code == 1);
  CHECK_THAT(by_name.err, Has("no process matched"));
  const Outcome by_pid = record("--pid", "4194303");
  CHECK(by_pid.code == 1);
  CHECK_THAT(by_pid.err, Has("there is no process 4194303"));
  CHECK(std::filesystem::is_empty(directory.path()));

  const Subprocess idle({"sleep", "600"});
  CHECK(record("--pid", std::to_string(idle.pid())).code == 0);
  CHECK(std::filesystem::exists(directory / "profile.sonde"));
}

}  // namespace sonde
