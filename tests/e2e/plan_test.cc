// Schedules and triggers on real agents that watch a real process.
#include <boost/json/parse.hpp>
#include <csignal>
#include <set>

#include "base/text.h"
#include "tests/e2e/fleet.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

namespace json = boost::json;

// A fleet of one agent, and a `flaring` that runs under a name of its own.
struct PlanTest : Fleet {
  PlanTest() { StartAgent("device"); }

  // Returns once the agent has it.
  std::string Create(const std::string& kind, const Arguments& more) const {
    Arguments arguments = {kind, "create", "--agents", "*", "--name", name};
    arguments.insert(arguments.end(), more.begin(), more.end());
    const Outcome created = Sonde(arguments);
    INFO(created.err);
    REQUIRE(created.code == 0);
    std::string id(Trim(created.out));
    Await("/" + kind + "s/" + id, "/coverage/holding", 1);
    return id;
  }

  void Await(const std::string& path, const std::string& pointer, int64_t value) const {
    REQUIRE(WaitUntil([&] { return IntegerAt(Get(path), pointer) == value; }));
  }

  // Oldest first.
  std::vector<json::value> SessionsOf(const std::string& plan) const {
    const json::value page = Get("/sessions?limit=1000&plan=" + plan);
    const json::array& sessions = page.at("sessions").as_array();
    return {sessions.rbegin(), sessions.rend()};
  }

  // The plan's first session, once it has ended.
  json::value FirstOf(const std::string& plan) const {
    REQUIRE(WaitUntil([&] { return !SessionsOf(plan).empty(); }));
    return WaitForSession(TextAt(SessionsOf(plan).front(), "/id"));
  }

  std::string FoldedOf(const json::value& session) const {
    return Sonde({"session", "get", TextAt(session, "/id"), "-o", "-"}).out;
  }

  // Lets the agent's own clock run: returns once a new schedule has started `count` runs.
  void AwaitTicks(size_t count) const {
    const std::string id = Create("schedule", {"--every", "1s", "--duration", "100ms"});
    REQUIRE(WaitUntil([&] { return SessionsOf(id).size() >= count; }));
  }

  const std::string name = UniqueName("f");
  Subprocess flaring{{directory().Copy(Workload("flaring"), name)}};
};

// The sessions that the agent's log says it has started.
std::set<std::string> RunsIn(const std::string& log) {
  std::set<std::string> sessions;
  for (const std::string_view line : Split(log, '\n')) {
    const std::string_view head = line.substr(0, line.find(": recording cpu"));
    if (head.size() < line.size()) sessions.emplace(head.substr(head.rfind(' ') + 1));
  }
  return sessions;
}

TEST_CASE_METHOD(PlanTest, "a schedule runs on without its controller, and each run lands once") {
  const std::string id =
      Create("schedule", {"steady", "--every", "1s", "--jitter", "100ms", "--duration", "500ms"});
  KillController();
  const size_t before = RunsIn(agent("device").Err()).size();
  REQUIRE(WaitUntil([&] { return RunsIn(agent("device").Err()).size() >= before + 2; }));
  KillAgent("device");
  std::set<std::string> started = RunsIn(agent("device").Err());

  Subprocess restarted({Program("sonde-agent"), "--controller", url(), "--token", join_token(),
                        "--data", agent_data("device"), "--name", "device"});
  REQUIRE(WaitUntil([&] { return RunsIn(restarted.Err()).size() >= 2; }));
  StartController();
  REQUIRE(Sonde({"schedule", "delete", id}).code == 0);
  Await("/schedules/" + id, "/coverage/lingering", 0);
  started.merge(RunsIn(restarted.Err()));

  std::multiset<std::string> landed;
  REQUIRE(WaitUntil([&] {
    landed.clear();
    for (const json::value& session : SessionsOf(id)) landed.insert(TextAt(session, "/id"));
    return std::ranges::includes(landed, started);
  }));
  // The kill may have come between storing a run and logging it.
  CHECK(landed.size() <= started.size() + 1);
  size_t complete = 0;
  for (const std::string& session_id : started) {
    const json::value session = WaitForSession(session_id);
    CHECK(TextAt(session, "/origin/name") == "steady");
    if (!FlagAt(session, "/complete")) continue;
    ++complete;
    CHECK(IntegerAt(session, "/runs/0/windows/committed") == 1);
  }
  // The kill and the deletion can each cut one short.
  CHECK(complete + 2 >= started.size());
}

TEST_CASE_METHOD(PlanTest, "a CPU trigger's profile has what ran only before it fired") {
  // On a loaded machine the hot process gets only a part of a CPU; calm, it takes about 5%.
  const std::string id = Create("trigger", {"--cpu-above", "15%", "--for", "1s", "--look-back",
                                            "5m", "--look-back-hz", "199", "--duration", "1s"});
  AwaitTicks(3);
  CHECK(SessionsOf(id).empty());
  flaring.Signal(SIGUSR1);

  const json::value session = FirstOf(id);
  CHECK(FlagAt(session, "/complete"));
  CHECK_THAT(TextAt(session, "/origin/cause"), Has(name) && Has("CPU"));
  CHECK_THAT(FoldedOf(session), Has("main;smoulder") && Has("blaze"));
  CHECK_THAT(Sonde({"trigger", "show", id}).out,
             Has("CPU above 15% for 1s") && Has("5m at 199 Hz") && Has(TextAt(session, "/id")));
}

TEST_CASE_METHOD(PlanTest, "a memory trigger fires once in its cooldown, even across a restart") {
  const Arguments when = {"--memory-above", "32MiB", "--for", "0s", "--duration", "500ms"};
  const auto create = [&](const std::string& cooldown) {
    Arguments arguments = when;
    arguments.insert(arguments.end(), {"--cooldown", cooldown});
    return Create("trigger", arguments);
  };
  const std::string patient = create("1h");
  const std::string eager = create("1s");
  CHECK(SessionsOf(patient).empty());
  flaring.Signal(SIGUSR2);
  CHECK_THAT(TextAt(FirstOf(patient), "/origin/cause"), Has(name) && Has("MiB"));

  KillAgent("device");
  StartAgent("device");
  const size_t before = SessionsOf(eager).size();
  REQUIRE(WaitUntil([&] { return SessionsOf(eager).size() >= before + 2; }));
  CHECK(SessionsOf(patient).size() == 1);
}

TEST_CASE_METHOD(PlanTest, "a deleted schedule stops, and its sessions stay") {
  const std::string id = Create("schedule", {"--every", "1s", "--duration", "500ms"});
  const json::value first = FirstOf(id);
  CHECK_THAT(Sonde({"schedule", "list"}).out, Has(id) && Has("every 1s"));
  REQUIRE(Sonde({"schedule", "delete", id}).code == 0);
  Await("/schedules/" + id, "/coverage/lingering", 0);
  AwaitTicks(1);
  const size_t count = SessionsOf(id).size();
  AwaitTicks(3);
  CHECK(SessionsOf(id).size() == count);
  CHECK_THAT(Sonde({"schedule", "list"}).out, !Has(id));
  CHECK_THAT(FoldedOf(first), Has("smoulder"));
}

TEST_CASE_METHOD(Fleet, "plans are paged, safe to retry, and refused with the field at fault") {
  const auto post = [&](const std::string& path, const std::string& body, const std::string& key) {
    return Call(
        {.method = "POST", .path = path, .body = body, .headers = {"Idempotency-Key: " + key}});
  };
  const std::string hot = R"({"agents": "site=none", "cpu_above": "80%", "look_back": "30s"})";
  const ApiReply made = post("/triggers", hot, "a");
  REQUIRE(made.status == 201);
  const std::string id = TextAt(made.Json(), "/id");
  CHECK(TextAt(made.Json(), "/for") == "5s");
  CHECK(TextAt(made.Json(), "/cooldown") == "10m");
  CHECK(IntegerAt(made.Json(), "/look_back_hz") == 19);
  CHECK_THAT(TextAt(made.Json(), "/notes/0"), Has("no agent matches"));
  CHECK(TextAt(post("/triggers", hot, "a").Json(), "/id") == id);
  const std::string slow = R"({"agents": "site=none", "sdk": "slow"})";
  CHECK(post("/triggers", slow, "a").status == 409);
  CHECK(post("/triggers", slow, "b").status == 201);

  const json::value page = Get("/triggers?limit=1");
  CHECK(TextAt(page, "/triggers/0/sdk") == "slow");
  CHECK(TextAt(Get("/triggers?cursor=" + TextAt(page, "/next")), "/triggers/0/id") == id);
  CHECK(Call({.path = "/schedules/" + id}).status == 404);
  CHECK(TextAt(json::parse(Sonde({"trigger", "pause", id, "--json"}).out), "/state") == "paused");
  CHECK(TextAt(json::parse(Sonde({"trigger", "resume", id, "--json"}).out), "/state") == "active");
  CHECK_THAT(Call({.path = "/audit"}).body, Has("trigger.pause") && Has(id));

  for (const auto& [path, body, complaint] : std::vector<std::array<std::string, 3>>{
           {"/schedules", R"({"every": "1h"})", "agents"},
           {"/schedules", R"({"agents": "*"})", "every"},
           {"/schedules", R"({"agents": "*", "every": "5s"})", "would overlap"},
           {"/schedules", R"({"agents": "*", "every": "1h", "hz": 4294967395})", "hz"},
           {"/schedules", R"({"agents": "*", "every": "1h", "cooldown": "1m"})", "unknown field"},
           {"/triggers", R"({"agents": "*"})", "just one of"},
           {"/triggers", R"({"agents": "*", "memory_above": "2"})", "512MiB"},
           {"/triggers", R"({"agents": "*", "sdk": "a", "name": "b"})", "name"},
           {"/triggers", R"({"agents": "*", "sdk": "a", "look_back_hz": -1})", "look_back_hz"}}) {
    const ApiReply reply = post(path, body, "c");
    CHECK(reply.status == 400);
    CHECK_THAT(reply.body, Has(complaint));
  }
  CHECK(Sonde({"trigger", "create", "--agents", "*", "--cpu-above", "80"}).code == 2);
}

}  // namespace
}  // namespace sonde
