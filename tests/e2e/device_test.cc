// What befalls real devices: wrong clocks, reboots, restored disks, cloned images and long lives.

#include "net/http_client.h"
#include "tests/e2e/link_fixture.h"
#include "tests/e2e/relay.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

void CopyFolder(const std::string& from, const std::string& to) {
  std::filesystem::remove_all(to);
  std::filesystem::copy(from, to, std::filesystem::copy_options::recursive);
}

int64_t StatusField(pid_t pid, const std::string& name) {
  const std::string status = Must(ReadFile(fmt::format("/proc/{}/status", pid)));
  return std::stoll(status.substr(status.find("\n" + name + ":") + name.size() + 2));
}

int64_t CountDescriptors(pid_t pid) {
  return std::distance(std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", pid)), {});
}

class DeviceTest : public LinkTest {
 protected:
  int64_t Total(const std::string& id) const {
    return IntegerAt(Get("/sessions/" + id + "/top"), "/total");
  }

  void SaveController() {
    KillController();
    CopyFolder(controller_data(), directory() / "backup");
    StartController();
  }

  void RestoreController() {
    KillController();
    CopyFolder(directory() / "backup", controller_data());
    StartController();
  }

  Relay relay{port()};
};

TEST_CASE_METHOD(DeviceTest, "a clock in 1970 that steps back breaks no TLS, duration or time") {
  SKIP_WITHOUT_BPF();
  const auto set_clock = [&](Duration since_1970) {
    const Duration offset = since_1970 - WallNow().time_since_epoch();
    Must(WriteFileAtomically(directory() / "offset", std::to_string(offset / 1s)));
  };
  set_clock(240h);
  const Subprocess agent(AgentVia(relay.url()),
                         {.environment = {"LD_PRELOAD=" + Workload("wrong_clock.so"),
                                          "ASAN_OPTIONS=verify_asan_link_order=0",
                                          "CLOCK_OFFSET_FILE=" + directory() / "offset"}});
  REQUIRE(ComesOnline());
  const Subprocess target({Workload("split"), "600"});
  const WallTime before = WallNow();
  const std::string id =
      StartSession(fmt::format(R"({{"target": {{"pid": {}}}, "duration": "5s"}})", target.pid()));
  REQUIRE(WaitUntil([&] { return !Spooled(id, "cut").empty(); }));
  set_clock(24h);
  relay.Cut();
  CHECK(FlagAt(Settle(id), "/complete"));
  const WallTime after = WallNow();

  // The agent did believe both times.
  Database spool = SpoolFile();
  CHECK(Duration(Must(spool.QueryInteger("SELECT max(wall_start) FROM windows"))) / 24h <= 10);
  CHECK(Duration(Must(spool.QueryInteger("SELECT min(wall_start) FROM windows"))) / 24h <= 1);
  const Profile profile =
      Must(DecodeProfile(Call({.path = "/sessions/" + id + "/profile"}).body, kMaxProfileBytes));
  // A Hello that is slow to arrive places its windows late by as much.
  CHECK(profile.start > before - 1s);
  CHECK(profile.end < after + 10s);
  CHECK(profile.end - profile.start > 4s);
}

TEST_CASE_METHOD(DeviceTest,
                 "after a reboot while offline, old windows arrive and new ones count") {
  SKIP_WITHOUT_BPF();
  if (Run({"unshare", "--mount", "true"}).code != 0) SKIP_TEST("needs mount namespaces");
  std::optional<Subprocess> agent(std::in_place, AgentVia(relay.url()));
  REQUIRE(ComesOnline());
  const std::string id = StartOnTarget();
  REQUIRE(Commits(id, 1));
  relay.SetOffline(true);
  REQUIRE(Spools(3));
  agent.reset();
  const WallTime powered_off = WallNow();

  Arguments reboot = {"unshare", "--mount"};
  if (Run({"unshare", "--time", "true"}).code == 0) {
    const int64_t uptime = BootNow().time_since_epoch() / 1s;
    reboot = Joined(reboot, {"--time", fmt::format("--boottime={}", 1 - uptime)});
  }
  reboot = Joined(reboot,
                  {"sh", "-c", R"(mount --bind "$0" /proc/sys/kernel/random/boot_id && exec "$@")",
                   directory().Write("boot_id", "00000000-0000-4000-8000-000000000001\n")});
  agent.emplace(Joined(reboot, AgentVia(relay.url())));
  relay.SetOffline(false);
  CHECK_THAT(TextAt(Settle(id), "/runs/0/reason"), Has("reboot"));
  // They are placed by the clock of their own boot.
  const Profile profile =
      Must(DecodeProfile(Call({.path = "/sessions/" + id + "/profile"}).body, kMaxProfileBytes));
  CHECK(std::chrono::abs(profile.end - powered_off) < 30s);
  RecordWhole();
  CHECK(CountAgents() == 1);
}

TEST_CASE_METHOD(DeviceTest, "nothing new from an agent's restored disk is taken for a resend") {
  SKIP_WITHOUT_BPF();
  StartAgent("a", kShortWindows);
  const std::string first = RecordWhole();
  KillAgent("a");
  CopyFolder(agent_data("a"), directory() / "backup");
  StartAgent("a", kShortWindows);
  const std::string second = RecordWhole();
  KillAgent("a");
  const std::vector<int64_t> totals = {Total(first), Total(second)};

  CopyFolder(directory() / "backup", agent_data("a"));
  StartAgent("a", kShortWindows);
  RecordWhole();
  CHECK(totals == std::vector{Total(first), Total(second)});
}

TEST_CASE_METHOD(DeviceTest, "a controller restored to the middle of a run gets the rest again") {
  SKIP_WITHOUT_BPF();
  const Subprocess agent(AgentVia(relay.url(), {"--heartbeat", "2s"}));
  REQUIRE(ComesOnline());
  const std::string id = StartOnTarget();
  REQUIRE(Commits(id, 1));
  SaveController();
  REQUIRE(Commits(id, std::ssize(Spooled(id, "cut")) + 3));
  EndTarget();
  Settle(id);
  RestoreController();
  CHECK(FlagAt(Settle(id), "/complete"));
}

TEST_CASE_METHOD(DeviceTest,
                 "a controller restored to before a running session learns of it again") {
  SKIP_WITHOUT_BPF();
  const Subprocess agent(AgentVia(relay.url(), {"--heartbeat", "2s"}));
  REQUIRE(ComesOnline());
  SaveController();
  REQUIRE(ComesOnline());
  const std::string id = StartOnTarget();
  REQUIRE(Commits(id, 3));
  RestoreController();
  REQUIRE(WaitUntil([&] { return Call({.path = "/sessions/" + id}).status == 200; }));
  EndTarget();
  Settle(id);
}

TEST_CASE_METHOD(DeviceTest,
                 "two devices from one image become two agents, each with its own data") {
  SKIP_WITHOUT_BPF();
  StartAgent("image", kShortWindows);
  const std::string inherited = RecordWhole("image");
  const int64_t total = Total(inherited);
  KillAgent("image");
  for (const char* name : {"a", "b"}) CopyFolder(agent_data("image"), agent_data(name));

  const Subprocess a(AgentVia(relay.url()));
  REQUIRE(ComesOnline("a"));
  const Subprocess b(AgentVia(relay.url(), {}, "b"));
  REQUIRE(WaitUntil([&] { return IsOnline("a") && IsOnline("b") && CountAgents() == 2; }));
  CHECK_THAT(a.Err() + b.Err(), Has("is a copy of another agent's"));
  const size_t connections = relay.connections().size();
  CHECK(Spooled(RecordWhole("a"), "cut", "b").empty());
  CHECK(Spooled(RecordWhole("b"), "cut", "a").empty());
  CHECK(Total(inherited) == total);
  CHECK(relay.connections().size() == connections);
}

TEST_CASE_METHOD(DeviceTest, "a copy without a join token stops and says what to do") {
  Subprocess& original = StartAgent("a");
  REQUIRE(WaitUntil([&] { return original.Err().find("connected to") != std::string::npos; }));
  KillAgent("a");
  CopyFolder(agent_data("a"), agent_data("b"));
  StartAgent("a");
  Subprocess copy(AgentCommand({"--controller", relay.url()}, "b"));
  REQUIRE(WaitUntil([&] { return !copy.Running(); }));
  CHECK(copy.Wait().code == 1);
  CHECK_THAT(copy.Err(), Has("copy of another agent's identity") && Has("join token"));
  CHECK(IsOnline("a"));

  StartAgent("b");
  CHECK(CountAgents() == 2);
}

TEST_CASE_METHOD(DeviceTest,
                 "after 200 sessions over 2,000 short-lived binaries the agent is idle") {
  SKIP_WITHOUT_BPF();
  const pid_t pid = StartAgent("a").pid();
  // A curl for each of these calls would take longer than the sessions.
  const Endpoint endpoint = Must(MakeEndpoint(url(), admin_token(), ""));
  const auto call = [&](const char* method, const std::string& path, const std::string& body = "") {
    return ApiReply{.body = Must(Fetch(endpoint, {method, "/api/v1" + path, {}, body})).body}
        .Json();
  };
  const std::string prefix = UniqueName("b").substr(0, 10);
  const std::string request =
      fmt::format(R"({{"target": {{"name": "{}*"}}, "duration": "10m", "hz": 499}})", prefix);
  const auto is_idle = [&] {
    return KernelObjects(pid).empty() && StatusField(pid, "Threads") == 1;
  };

  int binaries = 0;
  int64_t idle_kib = 0;
  int64_t idle_descriptors = 0;
  for (int round = 0; round < 25; ++round) {
    std::vector<std::string> sessions(8);
    for (std::string& path : sessions) {
      path = "/sessions/" + TextAt(call("POST", "/sessions", request), "/id");
    }
    for (const std::string& path : sessions) {
      REQUIRE(WaitUntil([&] { return TextAt(call("GET", path), "/runs/0/state") == "running"; }));
    }
    for (int i = 0; i < 80; ++i) {
      OutputOf({directory().Copy(Workload("brief"), prefix + std::to_string(binaries++))});
    }
    for (const std::string& path : sessions) call("POST", path + "/cancel");
    for (const std::string& path : sessions) {
      REQUIRE(WaitUntil([&] { return FlagAt(call("GET", path), "/ended"); }));
    }
    CHECK(IntegerAt(call("GET", sessions.back() + "/top"), "/total") > 0);
    REQUIRE(WaitUntil(is_idle));
    if (round != 1) continue;
    // By now every library and cache that a run needs has been touched.
    idle_kib = StatusField(pid, "RssAnon");
    idle_descriptors = CountDescriptors(pid);
  }
  CHECK(CountDescriptors(pid) <= idle_descriptors);
  CHECK(StatusField(pid, "RssAnon") < idle_kib + 6 * 1024);
  CHECK_THAT(Must(ReadFile(fmt::format("/proc/{}/maps", pid))), !Has(directory() / prefix));
}

}  // namespace
}  // namespace sonde
