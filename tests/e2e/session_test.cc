// Sessions on real agents that sample real processes.
#include <boost/json/parse.hpp>
#include <sstream>

#include "base/file.h"
#include "base/text.h"
#include "tests/e2e/fleet.h"
#include "tests/support/go_toolchain.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

namespace json = boost::json;
using Weights = std::map<std::string, int64_t>;

// A fleet, and a `split` that runs under a name of its own.
struct SessionTest : Fleet {
  // Runs `sonde session start --wait` on every agent.
  Outcome Profile(const std::string& glob, const Arguments& more) const {
    Arguments arguments = {"session", "start", "--agents", "*", "--name", glob, "--wait"};
    arguments.insert(arguments.end(), more.begin(), more.end());
    return Sonde(arguments);
  }

  std::string Start(const std::string& fields) const {
    return StartSession(fmt::format(R"({{"target": {{"name": "{}"}}, {}}})", name, fields));
  }

  void AwaitRun(const std::string& id, const std::string& state) const {
    REQUIRE(WaitUntil([&] { return TextAt(Get("/sessions/" + id), "/runs/0/state") == state; }));
  }

  json::value Top(Arguments arguments) const {
    arguments.insert(arguments.begin(), {"top", "--json"});
    return json::parse(Sonde(arguments).out);
  }

  const std::string name = UniqueName("s");
  Subprocess split{{directory().Copy(Workload("split"), name), "600"}};
};

int64_t SumOfFolded(const std::string& folded) {
  int64_t sum = 0;
  for (const std::string_view line : Split(Trim(folded), '\n')) {
    sum += ParseInteger<int64_t>(line.substr(line.rfind(' ') + 1)).value();
  }
  return sum;
}

Weights ColumnOf(const json::value& top, const std::string& column) {
  Weights weights;
  for (const json::value& function : top.at("functions").as_array()) {
    weights[TextAt(function, "/name")] += IntegerAt(function, "/" + column);
  }
  return weights;
}

// Rows of `pprof -top` read "flat flat% sum% cum cum% name", perhaps with " (inline)" after it.
std::pair<Weights, Weights> SelfAndTotalOf(const std::string& report) {
  std::pair<Weights, Weights> weights;
  std::istringstream rows(report.substr(report.find("cum%\n") + 5));
  std::string self, total, share, name;
  while (rows >> self >> share >> share >> total >> share >> std::ws && std::getline(rows, name)) {
    for (const std::string_view mark : {" (inline)", " (partial-inline)"}) {
      if (name.ends_with(mark)) name.resize(name.size() - mark.size());
    }
    weights.first[name] += std::stoll(self);
    weights.second[name] += std::stoll(total);
  }
  return weights;
}

// Under "KEY: Total", rows of `pprof -tags` read "weight (share%): value".
Weights TagsOf(const std::string& report, const std::string& key) {
  Weights weights;
  std::istringstream rows(report.substr(report.find(" " + key + ": Total")));
  std::string row;
  std::getline(rows, row);
  while (std::getline(rows, row) && !Trim(row).empty()) {
    weights[row.substr(row.find("): ") + 3)] = std::stoll(row);
  }
  return weights;
}

TEST_CASE_METHOD(SessionTest,
                 "two agents serve a session, and pprof reads the sum of their results") {
  SKIP_WITHOUT_BPF();
  const auto go = GoToolchain::System();
  if (!go) SKIP_TEST("needs Go");
  const Subprocess tenants({directory().Copy(go->Build("tenants.go"), name + "g"), "600"});
  StartAgent("a", {"--label", "region=eu"});
  StartAgent("b", {"--label", "region=us"});
  const Outcome started =
      Profile(name + "*", {"--hz", "499", "--duration", "2s", "-o", "all.sonde"});
  INFO(started.err);
  REQUIRE(started.code == 0);
  const std::string id(Trim(started.out));
  const json::value session = Get("/sessions/" + id);
  CHECK(TextAt(session, "/state") == "done");
  CHECK(FlagAt(session, "/complete"));

  // What each agent says that it sampled, against what the merge holds.
  const Weights counted = {{"a", IntegerAt(session, "/runs/0/quality/samples")},
                           {"b", IntegerAt(session, "/runs/1/quality/samples")}};
  int64_t sum = 0;
  for (const auto& [agent, samples] : counted) {
    CHECK(samples > 0);
    const Arguments get = {"session", "get", id, "--where", "agent=" + agent, "-o", "-"};
    sum += SumOfFolded(Sonde(get).out);
    CHECK(IntegerAt(Top({"all.sonde", "--where", "agent=" + agent, "--value", "samples"}),
                    "/total") == samples);
  }
  const json::value top = Top({"all.sonde"});
  CHECK(IntegerAt(top, "/total") == sum);
  CHECK(FlagAt(top, "/exact"));
  CHECK(ColumnOf(top, "total")["sixty"] > 0);
  CHECK(ColumnOf(top, "total")["main.work"] > 0);
  CHECK(ColumnOf(Get("/sessions/" + id + "/top"), "self") == ColumnOf(top, "self"));

  const std::string file = directory().Write(
      "all.pb.gz", Call({.path = "/sessions/" + id + "/profile?format=pprof"}).body);
  const auto [self, total] = SelfAndTotalOf(
      go->Run({"tool", "pprof", "-top", "-unit=ns", "-nodefraction=0", "-symbolize=none", file}));
  CHECK(self == ColumnOf(top, "self"));
  CHECK(total == ColumnOf(top, "total"));
  const std::string tags =
      go->Run({"tool", "pprof", "-tags", "-sample_index=samples", "-symbolize=none", file});
  CHECK(TagsOf(tags, "agent") == counted);
  CHECK(TagsOf(tags, "region") == Weights{{"eu", counted.at("a")}, {"us", counted.at("b")}});
  Weights by_tenant;
  const json::value grouped = Top({"all.sonde", "--by", "tenant", "--value", "samples"});
  for (const json::value& group : grouped.at("groups").as_array()) {
    by_tenant[TextAt(group, "/labels/tenant")] = IntegerAt(group, "/total");
  }
  by_tenant.erase("");
  CHECK(by_tenant.size() == 2);
  CHECK(TagsOf(tags, "tenant") == by_tenant);
}

TEST_CASE_METHOD(SessionTest, "a result that lacks an agent is still written, with exit code 5") {
  SKIP_WITHOUT_BPF();
  StartAgent("here");
  StartAgent("gone");
  KillAgent("gone");
  REQUIRE(WaitUntil([&] { return !IsOnline("gone"); }));
  const Outcome outcome =
      Profile(name, {"--duration", "1s", "--hz", "499", "--upload-nodes", "2", "-o", "-"});
  CHECK(outcome.code == 5);
  CHECK_THAT(outcome.err, Has("gone: skipped"));
  CHECK_THAT(outcome.out, Has("[other]") && !Has("sixty"));

  // The table is exact although the uploaded tree was cut to its root.
  const json::value top = Get("/sessions/" + TextAt(Get("/sessions"), "/sessions/0/id") + "/top");
  CHECK(IntegerAt(top, "/total") == SumOfFolded(outcome.out));
  CHECK(FlagAt(top, "/exact"));
  CHECK(ColumnOf(top, "total")["sixty"] > 0);
}

TEST_CASE_METHOD(SessionTest, "a session waits for an offline agent, which runs it on its return") {
  SKIP_WITHOUT_BPF();
  StartAgent("edge");
  KillAgent("edge");
  REQUIRE(WaitUntil([&] { return !IsOnline("edge"); }));
  const std::string id = Start(R"("duration": "1s", "expires": "3d")");
  CHECK(TextAt(Get("/sessions/" + id), "/state") == "pending");
  StartAgent("edge");
  const Outcome outcome = Sonde({"session", "wait", id, "--by", "agent", "-o", "-"});
  CHECK(outcome.code == 0);
  CHECK(outcome.out.starts_with("agent=edge;"));
}

TEST_CASE_METHOD(SessionTest, "a cancelled session ends early and keeps what it recorded") {
  SKIP_WITHOUT_BPF();
  StartAgent("web");
  const std::string id = Start(R"("duration": "1h", "hz": 999)");
  AwaitRun(id, "running");
  // A short session beside it shows that sampling is under way.
  REQUIRE(Profile(name, {"--duration", "1s"}).code == 0);
  CHECK(Sonde({"session", "cancel", id}).code == 0);
  const Outcome outcome = Sonde({"session", "wait", id, "-o", "-"});
  CHECK(outcome.code == 5);
  CHECK_THAT(outcome.out, Has("main;sixty"));
  const json::value session = json::parse(Sonde({"session", "show", id, "--json"}).out);
  CHECK(TextAt(session, "/state") == "cancelled");
  CHECK(TextAt(session, "/runs/0/state") == "cancelled");
}

TEST_CASE_METHOD(SessionTest, "a session that matches no process fails and writes nothing") {
  SKIP_WITHOUT_BPF();
  StartAgent("web");
  const Outcome outcome = Profile(name + "x", {"--duration", "200ms", "-o", "none.folded"});
  CHECK(outcome.code == 1);
  CHECK_THAT(outcome.err, Has("no process matched"));
  CHECK_FALSE(ReadFile(directory() / "none.folded").ok());

  const std::string id(Trim(outcome.out));
  CHECK_THAT(Sonde({"session", "cancel", id}).err, Has("ended already"));
  CHECK(TextAt(Get("/sessions/" + id), "/state") == "done");
}

TEST_CASE_METHOD(SessionTest, "a wait tells of an agent that vanishes in the middle of its run") {
  SKIP_WITHOUT_BPF();
  StartAgent("web");
  const std::string id = Start(R"("duration": "1h")");
  AwaitRun(id, "running");
  Subprocess waiting({Program("sonde"), "session", "wait", id}, CliOptions());
  KillAgent("web");
  REQUIRE(WaitUntil([&] { return waiting.Err().find("offline since") != std::string::npos; }));
  StartAgent("web");
  CHECK(waiting.Wait().code != 0);
  CHECK(TextAt(Get("/sessions/" + id), "/runs/0/state") == "failed");
}

TEST_CASE_METHOD(SessionTest,
                 "overlapping sessions on one agent each get their own rate and target") {
  SKIP_WITHOUT_BPF();
  const std::string other = UniqueName("o");
  const Subprocess second({directory().Copy(Workload("split"), other), "600"});
  StartAgent("web");
  const std::string slow = Start(R"("duration": "1h", "hz": 100)");
  AwaitRun(slow, "running");
  const Outcome fast = Profile(other, {"--duration", "2s", "--hz", "1000"});
  REQUIRE(fast.code == 0);
  CHECK(TextAt(Get("/sessions/" + slow), "/runs/0/state") == "running");
  CHECK(Sonde({"session", "cancel", slow}).code == 0);
  WaitForSession(slow);

  const auto check = [&](const std::string& id, const std::string& comm, int64_t period) {
    const json::value top = Get("/sessions/" + id + "/top?by=comm");
    CHECK(top.at("groups").as_array().size() == 1);
    CHECK(TextAt(top, "/groups/0/labels/comm") == comm);
    const int64_t samples = IntegerAt(Get("/sessions/" + id), "/runs/0/quality/samples");
    CHECK(samples > 0);
    CHECK(IntegerAt(top, "/total") == samples * period);
  };
  check(slow, name, 10'000'000);
  check(std::string(Trim(fast.out)), other, 1'000'000);
}

TEST_CASE_METHOD(SessionTest, "a session with a start time records no earlier") {
  SKIP_WITHOUT_BPF();
  StartAgent("web");
  const Outcome outcome = Profile(name, {"--start-at", "+1s", "--duration", "500ms"});
  CHECK(outcome.code == 0);
  const json::value session = Get("/sessions/" + std::string(Trim(outcome.out)));
  CHECK(TextAt(session, "/start_at") > TextAt(session, "/created"));
  CHECK(TextAt(session, "/runs/0/started") >= TextAt(session, "/start_at"));
}

TEST_CASE("the demo prints the hottest functions of both services and leaves nothing behind") {
  SKIP_WITHOUT_BPF();
  if (!IsInstalled("go")) SKIP_TEST("needs Go");
  const TemporaryDirectory scratch;
  Subprocess demo({SourcePath("examples/demo.sh"), "--once"},
                  {.environment = {"SONDE_BIN=" + BuildPath("bin"), "TMPDIR=" + scratch.path()}});
  const Outcome outcome = demo.Wait();
  INFO(outcome.err);
  CHECK(outcome.code == 0);
  CHECK_THAT(outcome.out, Has("search::EditDistance") && Has("main.findTariff"));
  CHECK_THAT(outcome.out, Has("tenant=acme") && Has("tenant=initech"));
  CHECK_THAT(outcome.out, Has("https://127.0.0.1:"));
  CHECK_THAT(outcome.out, Has("http://127.0.0.1:") && Has("/#/sign-in?code="));
  CHECK(OutputOf({"ls", "-A", scratch.path()}).empty());
  // Each of its processes has the folder in its command line.
  const std::string commands = Run({"sh", "-c", "cat /proc/[0-9]*/cmdline"}).out;
  CHECK(commands.find(scratch.path()) == std::string::npos);
}

}  // namespace
}  // namespace sonde
