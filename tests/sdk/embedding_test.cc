// Programs with the SDK inside, and a real controller.
#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "tests/e2e/fleet.h"
#include "tests/recording/recorded.h"
#include "tests/sdk/preloading.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

std::vector<std::string> EntriesOf(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    names.push_back(entry.path().filename());
  }
  return names;
}

// The number after `field` in a file of /proc.
uint64_t FieldOf(const std::string& path, const std::string& field, int base) {
  const std::string text = Must(ReadFile(path));
  return std::stoull(text.substr(text.find(field) + field.size()), nullptr, base);
}

void AwaitOutput(const Subprocess& host, const std::string& word) {
  const auto said = [&] { return host.Out().find(word) != std::string::npos; };
  const bool settled = WaitUntil([&] { return said() || !host.Running(); });
  INFO(host.Err());
  REQUIRE((settled && said()));
}

struct EmbeddingTest : Fleet {
  // The hosts and the library are copied to where any user can read them.
  EmbeddingTest() {
    chmod(open_folder.path().c_str(), 0777);
    chmod(library.c_str(), 0755);
  }

  SubprocessOptions Environment(const std::vector<std::string>& more = {}) const {
    SubprocessOptions options{.environment = more};
    options.environment.insert(options.environment.end(),
                               {"SONDE_CONTROLLER=" + url(), "SONDE_AGENT_TOKEN=" + join_token(),
                                "SONDE_DATA=" + open_folder / "data"});
    return options;
  }

  // As nobody, unless we are an ordinary user already, and without bpf and perf_event_open.
  Arguments LockedDown(const std::string& workload, const Arguments& arguments,
                       const std::string& variable) const {
    Arguments command = {Workload("confined")};
    if (geteuid() == 0) {
      command.insert(command.end(),
                     {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"});
    }
    command.insert(command.end(),
                   {"env", variable, open_folder.Copy(Workload(workload), workload)});
    chmod(command.back().c_str(), 0755);
    command.insert(command.end(), arguments.begin(), arguments.end());
    return command;
  }

  int CountOnline(const std::string& name) const {
    const boost::json::value list = Get("/agents");
    return static_cast<int>(std::ranges::count_if(list.at("agents").as_array(), [&](auto& agent) {
      return TextAt(agent, "/name") == name && FlagAt(agent, "/online");
    }));
  }

  // Returns once the agent of `service` samples.
  std::string StartRun(const std::string& service) const {
    REQUIRE(WaitUntil([&] { return IsOnline(service); }));
    std::string id = StartSession(
        fmt::format(R"({{"agents": "service={}", "hz": 199, "duration": "10m"}})", service));
    std::string state;
    REQUIRE(WaitUntil([&] {
      state = TextAt(Get("/sessions/" + id), "/runs/0/state");
      return state != "pending";
    }));
    REQUIRE(state == "running");
    return id;
  }

  Recorded EndRun(const std::string& id) const {
    REQUIRE(Sonde({"session", "cancel", id}).code == 0);
    WaitForSession(id);
    const Outcome got = Sonde({"session", "get", id, "-o", directory() / "run.sonde"});
    INFO(got.err);
    return Recorded::FromBytes(Must(ReadFile(directory() / "run.sonde")));
  }

  TemporaryDirectory open_folder;
  const std::string library = open_folder.Copy(BuildPath("lib/libsonde.so"), "libsonde.so.0");
  const std::string go = open_folder / "go";
};

TEST_CASE_METHOD(EmbeddingTest, "a locked-down program answers a session, by function and label") {
  const Subprocess host(
      LockedDown("embedding", {"labelled", go}, "LD_LIBRARY_PATH=" + open_folder.path()),
      Environment());
  AwaitOutput(host, "started");
  const std::string id = StartRun("labelled");
  open_folder.Write("go", "");
  AwaitOutput(host, "worked");
  const Recorded run = EndRun(id);
  INFO(run.Describe());

  const auto milliseconds = [&](const std::string& function, const std::string& tenant) {
    return run.Weight([&](const RecordedStack& stack) {
      return stack.Has(function) && LabelValue(stack.labels, "tenant") == tenant;
    }) / 1'000'000;
  };
  CHECK(std::abs(milliseconds("three_parts", "acme") - 900) < 135);
  CHECK(std::abs(milliseconds("one_part", "zeta") - 300) < 75);
  CHECK(milliseconds("three_parts", "zeta") + milliseconds("one_part", "acme") == 0);
  CHECK(run.profile.quality.samplers == std::set<std::string>{"signal"});
  CHECK_THAT(QualitySummary(run.profile), Has("cannot start the bpf sampler"));
}

TEST_CASE_METHOD(EmbeddingTest, "a preloaded, locked-down program has complete stacks 200 deep") {
  SKIP_UNLESS_PRELOADABLE();
  const Subprocess host(LockedDown("deep", {"200", "600"}, "LD_PRELOAD=" + library), Environment());
  const std::string id = StartRun("deep");
  AwaitCpuTime(host.pid(), std::chrono::milliseconds(750));
  const Recorded run = EndRun(id);
  INFO(run.Describe());
  CHECK(run.PercentComplete() >= 99);
  CHECK(run.Percent([](const RecordedStack& stack) {
    return stack.frames.size() > 200 && stack.Passes({"main", "leaf"});
  }) > 90);
  CHECK(host.Err().empty());
}

TEST_CASE_METHOD(EmbeddingTest, "the agent starts with the controller down, and idles unseen") {
  KillController();
  const Subprocess host({Workload("embedding"), "labelled", go}, Environment());
  AwaitOutput(host, "started");
  REQUIRE(WaitUntil([&] { return host.Err().find("keep trying") != std::string::npos; }));
  StartController();
  REQUIRE(WaitUntil([&] { return IsOnline("labelled"); }));

  const std::string process = fmt::format("/proc/{}/", host.pid());
  std::vector<std::string> threads = EntriesOf(process + "task");
  std::erase(threads, std::to_string(host.pid()));
  REQUIRE(threads.size() == 1);
  const uint64_t blocked = FieldOf(process + "task/" + threads[0] + "/status", "SigBlk:", 16);
  for (const int signal : {SIGINT, SIGTERM, SIGPIPE, SIGCHLD, SIGALRM, SIGPROF, SIGUSR1}) {
    CHECK((blocked >> (signal - 1) & 1) == 1);
  }
  if (const auto timers = ReadFile(process + "timers")) CHECK(timers->empty());
  const std::vector<std::string> inherited = EntriesOf("/proc/self/fd");
  for (const std::string& fd : EntriesOf(process + "fd")) {
    if (std::ranges::count(inherited, fd) != 0) continue;
    INFO(Must(ReadLink(fmt::format("{}fd/{}", process, fd))));
    CHECK((FieldOf(fmt::format("{}fdinfo/{}", process, fd), "flags:", 8) & O_CLOEXEC) != 0);
  }
}

TEST_CASE_METHOD(EmbeddingTest, "pre-fork workers are agents, and keep nothing of the master's") {
  const std::string path = directory() / "master.sonde";
  const std::string sampler = GENERATE("auto", "signal");
  const Subprocess host({Workload("embedding"), "prefork", path},
                        Environment({"SONDE_SAMPLER=" + sampler}));
  AwaitOutput(host, "worked");
  const bool all_online = WaitUntil([&] { return CountOnline("worker") == 3 || !host.Running(); });
  INFO(host.Err());
  CHECK((all_online && host.Running()));
  CHECK(CountOnline("master") == 1);
  CHECK(Recorded::FromBytes(Must(ReadFile(path))).PercentIn("one_part") > 0);
  // A socket that a worker still held would stay open.
  kill(host.pid(), SIGKILL);
  CHECK(WaitUntil([&] { return CountOnline("master") == 0; }, std::chrono::seconds(20)));
  CHECK(CountOnline("worker") == 3);
}

TEST_CASE_METHOD(EmbeddingTest, "children forked while the agent starts can start their own") {
  // A child abandons what the parent's threads held, which a sanitizer takes for a leak.
  const Outcome outcome = Run({Workload("embedding"), "fork-while-starting"},
                              Environment({"ASAN_OPTIONS=detect_leaks=0"}));
  INFO(outcome.err);
  CHECK(outcome.code == 0);
}

TEST_CASE_METHOD(EmbeddingTest, "a daemon starts an agent in the folder that its parent left") {
  const Subprocess host({Workload("embedding"), "daemonize"}, Environment());
  REQUIRE(WaitUntil([&] { return host.Out() == "connected\n"; }));
  CHECK_THAT(host.Err(), !Has("SQLite"));
  StartRun("daemon");
}

TEST_CASE_METHOD(EmbeddingTest, "exit during a run and a local recording keeps its code") {
  const std::string sampler = GENERATE("auto", "signal");
  Subprocess host({Workload("embedding"), "exit", go}, Environment({"SONDE_SAMPLER=" + sampler}));
  StartRun("leaving");
  open_folder.Write("go", "");
  const Outcome outcome = host.Wait();
  INFO(outcome.err);
  CHECK(outcome.code == 7);
}

TEST_CASE_METHOD(EmbeddingTest, "a program's own OpenSSL and SQLite are never called") {
  CHECK(OutputOf({Workload("own_libraries")}, Environment()) == "0 calls\n");
}

}  // namespace
}  // namespace sonde
