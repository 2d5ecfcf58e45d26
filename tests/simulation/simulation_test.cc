// Plays days of a small fleet's life for each seed. SONDE_SIMULATION_SEEDS is how many seeds, and
// SONDE_SIMULATION_FIRST the first.
#include <cstdlib>
#include <deque>
#include <filesystem>

#include "base/text.h"
#include "controller/plans/plans.h"
#include "controller/query/aggregate.h"
#include "controller/query/history.h"
#include "controller/sessions/sessions.h"
#include "controller/sessions/state.h"
#include "controller/store/window_store.h"
#include "profile/top.h"
#include "tests/simulation/simulated_device.h"
#include "tests/support/files.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

constexpr Duration kStorm = 72h;

// Over all seeds, to show that they reach what they are meant to.
struct Tally {
  int64_t counted = 0;
  int64_t evicted = 0;
  int64_t planned_runs = 0;
  int64_t recovered_sessions = 0;
};

class Scenario {
 public:
  Scenario(uint64_t seed, Tally& tally) : world_(seed), restores_(seed % 4 == 3), tally_(tally) {
    devices_.emplace_back(world_, controller_, "roomy", folder_ / "roomy.db", DeviceLimits{});
    // What a spool has evicted after its acknowledgement is beyond a restored controller's reach.
    devices_.emplace_back(world_, controller_, "small", folder_ / "small.db",
                          restores_
                              ? DeviceLimits{}
                              : DeviceLimits{.quota = kMinSpoolBytes,
                                             .spool_age = world_.OneIn(2) ? 20h : 0h,
                                             .daily_bytes = world_.OneIn(3) ? uint64_t{400'000} : 0,
                                             .tree_bytes = 60'000});
  }

  void Play() {
    world_.Run(10min);
    const std::string schedule = CreateSchedule();
    Scatter(16, [this] { StartSession(); });
    Scatter(4, [this] { RestartController(); });
    for (SimulatedDevice& device : devices_) Trouble(device);
    if (restores_) PlanRestore();
    world_.Run(kStorm);

    world_.stormy = false;
    controller_.Start();
    for (SimulatedDevice& device : devices_) {
      device.Start();
      device.SetReachable(true);
    }
    Must(plans().Change("schedule", schedule, PlanStanding::kDeleted));
    world_.Run(3h);
    // A daily budget may need days to let the backlog through.
    for (int day = 0; day < 10 && !devices_.back().settled(); ++day) world_.Run(24h);
  }

  void Check() {
    Store& store = controller_.services().store;
    std::map<std::string, Session> sessions;
    for (Session& session : Must(store.sessions().ListSessions({}, INT64_MAX, INT32_MAX))) {
      CheckEnded(session);
      sessions[session.record.id] = std::move(session);
    }
    for (const SimulatedDevice& device : devices_) {
      CAPTURE(device.name());
      CHECK(device.settled());
      for (const auto& [id, windows] : device.recorded()) {
        if (windows.empty()) continue;
        CAPTURE(id);
        REQUIRE(sessions.contains(id));
        CheckWindows(device, sessions.at(id), windows);
      }
    }
    CheckSchedule(sessions);
  }

 private:
  Plans plans() {
    return {controller_.services().store,
            [this](const std::string& agent) { controller_.services().sessions.Tell(agent); }};
  }

  // At random moments of the storm.
  void Scatter(int times, const std::function<void()>& event) {
    for (int i = 0; i < times; ++i) world_.After(world_.Between(0s, kStorm - 1h), event);
  }

  std::string CreateSchedule() {
    const link::Plan plan{.run = {.duration = 30s},
                          .every = std::chrono::hours(2 + world_.Number(4)),
                          .jitter = 10min};
    return Must(plans().Create(
                    {.plan = plan, .agents = "*", .created = world_.now(), .created_by = "admin"}))
        .plan.id;
  }

  void StartSession() {
    if (!controller_.running()) return;
    SessionRequest request{.agents = "*", .duration = std::chrono::seconds(5 + world_.Number(90))};
    if (!world_.OneIn(3)) request.expires = std::chrono::hours(1 + world_.Number(60));
    if (world_.OneIn(4)) request.start_in = std::chrono::minutes(1 + world_.Number(50));
    const Result<Session> session =
        controller_.services().sessions.Start(request, "admin", std::nullopt, world_.now());
    if (!session) {
      CHECK(session.error().kind == ErrorKind::kConflict);  // No agent has enrolled yet.
      return;
    }
    // Trouble at a random moment of three days would seldom meet a run.
    const Duration soon = request.start_in.value_or(0s) + world_.Between(0s, request.duration + 5s);
    SimulatedDevice& device = devices_[world_.Number(devices_.size())];
    const std::vector<std::function<void()>> mishaps = {
        [] {},
        [this, id = session->record.id] { Cancel(id); },
        [this] { StartSession(); },
        [this] { RestartController(); },
        [this, &device] { Restart(device, world_.OneIn(2)); },
        [this, &device] { CutOff(device, 2h); },
        [this, &device] { device.StepClock(world_.Between(-48h, 48h)); }};
    world_.After(soon, [this, mishap = mishaps[world_.Number(mishaps.size())]] {
      if (world_.stormy) mishap();
    });
  }

  void Cancel(const std::string& id) {
    if (!controller_.running()) return;
    const Result<Session> cancelled = controller_.services().sessions.Cancel(id, world_.now());
    CHECK((cancelled.ok() || restores_));
  }

  void RestartController() {
    controller_.Kill();
    world_.After(world_.Between(1s, 20min), [this] { controller_.Start(); });
  }

  void PlanRestore() {
    const Duration backup = world_.Between(1h, 40h);
    world_.After(backup, [this] {
      RestartController();
      controller_.BackUp();
    });
    world_.After(backup + world_.Between(1h, 30h), [this] {
      RestartController();
      controller_.Restore();
    });
  }

  void Restart(SimulatedDevice& device, bool reboot) {
    reboot ? device.Reboot() : device.Kill();
    world_.After(world_.Between(1s, 10min), [&device] { device.Start(); });
  }

  void CutOff(SimulatedDevice& device, Duration longest) {
    device.SetReachable(false);
    world_.After(world_.Between(1s, longest), [&device] { device.SetReachable(true); });
  }

  void Trouble(SimulatedDevice& device) {
    Scatter(6, [this, &device] { Restart(device, world_.OneIn(2)); });
    Scatter(2, [this, &device] { CutOff(device, kStorm); });
    Scatter(4, [this, &device] { device.StepClock(world_.Between(-48h, 48h)); });
  }

  void CheckEnded(const Session& session) {
    CAPTURE(session.record.id);
    for (const RunRecord& run : session.runs) {
      CAPTURE(run.agent_name, NameOf(run.progress.state));
      CHECK(HasEnded(run.progress.state));
      if (run.progress.windows_committed == 0) CHECK(!ExplainRun(run).empty());
    }
    tally_.planned_runs += session.record.origin.kind == "schedule" ? 1 : 0;
    tally_.recovered_sessions += session.record.origin.kind == kRecovered ? 1 : 0;
  }

  // How often each window of a device is in a session's result.
  std::map<std::string, int64_t> CountWindows(const Session& session, const RunRecord& run) {
    if (run.progress.windows_committed == 0) return {};
    const Selector of_device = Must(Selector::Parse("agent=" + run.agent_name));
    return CountWindows(
        Must(QuerySession(controller_.services().store, session, {.view = {.where = of_device}}))
            .profile);
  }

  static std::map<std::string, int64_t> CountWindows(const Profile& merged) {
    std::map<std::string, int64_t> counts;
    for (const TopFunction& function : Must(ComputeTop(merged)).functions) {
      if (function.name.starts_with(kWindowPrefix)) counts[function.name] = function.self;
    }
    return counts;
  }

  // The runs of a schedule never overlap, so a query across them has all that each has.
  void CheckSchedule(const std::map<std::string, Session>& sessions) {
    std::map<std::string, std::map<std::string, int64_t>> by_agent;
    std::string plan;
    for (const auto& [id, session] : sessions) {
      if (session.record.origin.kind != "schedule") continue;
      plan = session.record.origin.plan;
      CHECK(!plan.empty());
      by_agent[session.runs.at(0).agent_name].merge(CountWindows(session, session.runs.at(0)));
    }
    for (const auto& [agent, counts] : by_agent) {
      const Query query{.view = {.where = Must(Selector::Parse("agent=" + agent))},
                        .range = {WallTime(), world_.now()}};
      CHECK(CountWindows(
                Must(QueryHistory(controller_.services().store, {.plan = plan}, query)).profile) ==
            counts);
    }
  }

  void CheckWindows(const SimulatedDevice& device, const Session& session,
                    const std::vector<RecordedWindow>& recorded) {
    const auto run = std::ranges::find(session.runs, device.name(), &RunRecord::agent_name);
    REQUIRE(run != session.runs.end());
    CAPTURE(session.record.origin.kind, NameOf(run->progress.state), ExplainRun(*run));
    std::map<std::string, int64_t> counts = CountWindows(session, *run);
    std::vector<WallTime> starts;
    for (const RecordedWindow& window : recorded) {
      const auto found = counts.extract(window.function);
      if (found.empty()) continue;
      CHECK(found.mapped() == 1);
      starts.push_back(window.start);
    }
    CHECK(counts.empty());  // None is another run's.

    const int64_t missing = std::ssize(recorded) - std::ssize(starts);
    CHECK(missing == WindowsLost(run->progress));
    if (missing > 0) {
      CHECK(device.limits().quota == kMinSpoolBytes);
      CHECK_THAT(ExplainRun(*run), Has("spool"));
      CHECK(!Judge(session).complete);
    }
    CheckTimes(session, *run, starts);
    tally_.counted += std::ssize(starts);
    tally_.evicted += missing;
  }

  void CheckTimes(const Session& session, const RunRecord& run,
                  const std::vector<WallTime>& starts) {
    const std::vector<WindowRecord> placed =
        Must(controller_.services().store.windows().ListWindows(session.record.id, run.agent_id));
    REQUIRE(placed.size() == starts.size());
    if (std::ranges::any_of(placed, &WindowRecord::estimated)) return;
    for (size_t i = 0; i < placed.size(); ++i) {
      CHECK(std::chrono::abs(placed[i].start - starts[i]) <= SimulatedLink::kLongestDelay);
    }
  }

  const TemporaryDirectory folder_;
  World world_;
  const bool restores_;
  Tally& tally_;
  SimulatedController controller_{world_, folder_ / "controller.db"};
  std::deque<SimulatedDevice> devices_;
};

uint64_t Setting(const char* variable, uint64_t otherwise) {
  const char* text = std::getenv(variable);
  return text == nullptr ? otherwise : ParseInteger<uint64_t>(text).value();
}

TEST_CASE("through days of faults each window counts once or is reported, and each run ends") {
  // The spool syncs every commit, which costs nothing there.
  if (std::filesystem::is_directory("/dev/shm")) setenv("TMPDIR", "/dev/shm", 1);
  const uint64_t first = Setting("SONDE_SIMULATION_FIRST", 0);
  const uint64_t seeds = Setting("SONDE_SIMULATION_SEEDS", 24);
  Tally tally;
  for (uint64_t seed = first; seed < first + seeds; ++seed) {
    CAPTURE(seed);
    Scenario scenario(seed, tally);
    scenario.Play();
    scenario.Check();
  }
  fmt::print("{} seeds: {} windows counted, {} evicted; {} scheduled runs, {} sessions recovered\n",
             seeds, tally.counted, tally.evicted, tally.planned_runs, tally.recovered_sessions);
  if (seeds < 24) return;
  CHECK(tally.counted > 0);
  CHECK(tally.evicted > 0);
  CHECK(tally.planned_runs > 0);
  CHECK(tally.recovered_sessions > 0);
}

}  // namespace
}  // namespace sonde
