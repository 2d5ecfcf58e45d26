#include <csignal>
#include <filesystem>

#include "agent/process/cgroup.h"
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "tests/recording/own_cgroup.h"
#include "tests/recording/recorded.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

// Runs `script` as the first process of new PID and mount namespaces, with $0 and on as given.
Arguments InNamespaces(const std::string& script, const Arguments& arguments) {
  Arguments command = {"unshare",      "--pid", "--fork", "--mount-proc",
                       "--kill-child", "sh",    "-ec",    script};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

double PercentOf(const Recorded& recorded, const std::string& comm, const std::string& function) {
  return recorded.Where([&](const auto& stack) { return stack.labels.at("comm") == comm; })
      .Percent([&](const auto& stack) {
        return stack.Passes({"_start", "main", function});
      });
}

}  // namespace

TEST_CASE("A process in other mount and PID namespaces is named from its own files") {
  SKIP_WITHOUT_BPF();
  // Outside, another program is at that path. The first run ends before we can look at it.
  const TemporaryDirectory directory;
  const std::string name = UniqueName("inner");
  const std::string path = directory.Copy(Workload("deep"), name);
  Recorder recorder({"--name", name, "--duration", "10m"});
  recorder.AwaitStart();
  recorder.process().Signal(SIGSTOP);
  const Subprocess container(
      InNamespaces("mount -t tmpfs none $0; cp $1 $2; $2 0.1; echo ready; $2 600",
                   {directory.path(), Workload("split"), path}));
  REQUIRE(WaitUntil([&] { return container.Out() == "ready\n"; }));
  recorder.process().Signal(SIGCONT);
  const Subprocess clock({Workload("split"), "600"});
  AwaitCpuTime(clock.pid(), 300ms);
  const Recorded recorded = recorder.Stop();
  INFO(recorded.Describe());
  CHECK(recorded.PercentComplete() > 97);
  CHECK(PercentOf(recorded, name, "sixty") > 40);
  std::set<std::string> pids;
  for (const RecordedStack& stack : recorded.stacks) pids.insert(stack.labels.at("pid"));
  CHECK(pids.size() == 2);
  for (const std::string& pid : pids) CHECK(std::stoi(pid) > 20);  // Ours, not the namespace's.
}

TEST_CASE("A process in a chroot is named from its own files") {
  SKIP_WITHOUT_BPF();
  const TemporaryDirectory directory;
  std::filesystem::create_directory(directory / "bin");
  directory.Copy(Workload("split_static"), "bin/ls");
  const Recorded recorded = RecordCommand({"chroot", directory.path(), "/bin/ls", "0.3"});
  INFO(recorded.Describe());
  CHECK(PercentOf(recorded, "ls", "sixty") > 50);
}

TEST_CASE("Inside a PID namespace all means its processes, by its pids, also when one is reused") {
  SKIP_WITHOUT_BPF();
  const TemporaryDirectory directory;
  const Subprocess outside({Workload("shapes"), "signal", "600"});
  OutputOf(InNamespaces(
      R"(
      $0 record --all --hz 999 --duration 10m -o $1 &
      recorder=$!
      until grep -qs sonde-reader /proc/$recorder/task/*/comm; do kill -0 $recorder; sleep 0.01; done
      echo 4999 > /proc/sys/kernel/ns_last_pid; $2 0.2
      echo 4999 > /proc/sys/kernel/ns_last_pid; $3 8 0.2
      kill $recorder; wait $recorder)",
      {Program("sonde"), directory / "all.sonde", Workload("split"), Workload("deep")}));
  const Recorded recorded = Recorded::FromBytes(Must(ReadFile(directory / "all.sonde")));
  INFO(recorded.Describe());
  CHECK(recorded.PercentIn("handler") == 0);
  const Recorded reused =
      recorded.Where([](const auto& stack) { return stack.labels.at("pid") == "5000"; });
  CHECK(PercentOf(reused, "split", "sixty") > 45);
  CHECK(PercentOf(reused, "deep", "leaf") > 90);
}

TEST_CASE("A cgroup that is removed and made again is still recorded") {
  SKIP_WITHOUT_BPF();
  const auto mounts = ParseCgroupMounts(Must(ReadFile("/proc/self/mountinfo")));
  if (mounts.empty() || !mounts[0].is_version_2) SKIP_TEST("needs a cgroup2 mount");
  const std::string directory = mounts[0].directory + "/" + UniqueName("sonde");
  std::optional<OwnCgroup> service(directory);
  if (!service->made()) SKIP_TEST("needs a writable cgroup2 mount");
  Recorder recorder({"--cgroup", directory, "--duration", "10m"});
  recorder.AwaitStart();
  service.emplace(directory);
  OutputOf(service->Running({Workload("split"), "0.5"}));
  CHECK(recorder.Stop().PercentIn("sixty") > 40);
}

TEST_CASE("A cgroup covers the groups below it, and a container's samples carry its id") {
  SKIP_WITHOUT_BPF();
  const auto mounts = ParseCgroupMounts(Must(ReadFile("/proc/self/mountinfo")));
  if (mounts.empty() || !mounts[0].is_version_2) SKIP_TEST("needs a cgroup2 mount");
  const std::string name = UniqueName("sonde");
  const std::string id = ToHex(RandomBytes(32));
  const OwnCgroup parent(mounts[0].directory + "/" + name);
  if (!parent.made()) SKIP_TEST("needs a writable cgroup2 mount");
  const OwnCgroup container(parent.directory() + "/docker-" + id + ".scope");

  const Subprocess outside({Workload("shapes"), "signal", "600"});
  const Subprocess plain(parent.Running({Workload("deep"), "8", "600"}));
  const std::string& spelling = GENERATE(true, false) ? parent.directory() : name;
  Recorder recorder({"--cgroup", spelling, "--duration", "10m"});
  recorder.AwaitStart();
  OutputOf(container.Running({Workload("split"), "0.2"}));
  AwaitCpuTime(plain.pid(), 50ms);
  const Recorded recorded = recorder.Stop();
  INFO(recorded.Describe());
  CHECK(recorded.PercentIn("handler") == 0);
  CHECK(recorded.Where([](const auto& stack) { return stack.Has("sixty"); })
            .Percent([&](const auto& stack) {
              return LabelValue(stack.labels, "container") == id;
            }) == 100);
  CHECK(recorded.Where([](const auto& stack) { return stack.Has("leaf"); })
            .Percent([](const auto& stack) { return stack.labels.contains("container"); }) == 0);
}

}  // namespace sonde
