// Kills the agent or the controller at random moments. What was committed is read from their
// databases, which the checks so do not have to take on the programs' word.
#include <boost/json.hpp>
#include <filesystem>
#include <random>
#include <set>
#include <thread>

#include "base/sqlite.h"
#include "profile/encoding.h"
#include "tests/e2e/fleet.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

constexpr int kRounds = 200;

using Windows = std::set<std::pair<int64_t, int64_t>>;  // By epoch and sequence.

Windows WindowsIn(const std::string& path, const std::string& condition = "1") {
  Database database = Must(Database::OpenForReading(path));
  Statement row = Must(database.Query("SELECT epoch, sequence FROM windows WHERE " + condition));
  Windows windows;
  while (Must(row.Step())) windows.emplace(row.Integer(0), row.Integer(1));
  return windows;
}

// From a copy, so that the program that was killed still has to recover its own files.
Windows WindowsLeftIn(const std::string& path) {
  const TemporaryDirectory copies;
  if (std::filesystem::exists(path + "-wal")) copies.Copy(path + "-wal", "copy-wal");
  return WindowsIn(copies.Copy(path, "copy"));
}

std::map<std::string, int64_t> WeightPerSession(const std::string& spool) {
  Database database = Must(Database::OpenForReading(spool));
  Statement row =
      Must(database.Query("SELECT session, cut FROM windows JOIN profiles ON window_id = id"));
  std::map<std::string, int64_t> weights;
  while (Must(row.Step())) {
    weights[std::string(row.Text(0))] += Must(DecodeProfile(row.Text(1), kMaxUploadBytes)).Total();
  }
  return weights;
}

TEST_CASE("200 kills of the agent or the controller lose no committed window") {
  SKIP_WITHOUT_BPF();
  const Subprocess workload({"nice", "-n", "19", Workload("split"), "100000"});
  Fleet fleet;
  const Arguments options = {"--window", "100ms", "--max-runs", "64"};
  fleet.StartAgent("device", options);
  const std::string spool = fleet.agent_data("device") + "/spool.db";
  const std::string database = fleet.controller_data() + "/controller.db";
  // The sampler that is quickest to start, since each round does so.
  const std::string request = fmt::format(
      R"({{"target": {{"pid": {}}}, "duration": "1s", "expires": "1h", "hz": 999,
           "sampler": "perf", "stacks": "user"}})",
      workload.pid());

  const unsigned seed = std::random_device()();
  CAPTURE(seed);
  std::mt19937 random(seed);
  std::vector<std::string> sessions;
  Windows committed;
  for (int round = 0; round < kRounds; ++round) {
    CAPTURE(round);
    sessions.push_back(fleet.StartSession(request));
    // Mostly with windows in flight, however slow the machine; else at any stage of starting.
    if (random() % 3 != 0) {
      const size_t before = WindowsIn(spool).size();
      REQUIRE(WaitUntil([&] { return WindowsIn(spool).size() > before; }));
    }
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 120'000));
    if (random() % 2 == 0) {
      fleet.KillAgent("device");
      const Windows left = WindowsLeftIn(spool);
      REQUIRE(std::ranges::includes(left, committed));
      committed = left;
    } else {
      fleet.KillController();
      // The agent would send a lost window again, which must not hide an early acknowledgement.
      REQUIRE(std::ranges::includes(WindowsLeftIn(database), WindowsIn(spool, "state = 1")));
      fleet.StartController();
      // An agent whose link keeps breaking waits ever longer, and a new one does not.
      if (round % 8 == 0) continue;
    }
    fleet.StartAgent("device", options);
  }

  for (const std::string& id : sessions) {
    CAPTURE(id);
    CHECK(IntegerAt(fleet.WaitForSession(id), "/runs/0/windows/lost") == 0);
  }
  const Windows all = WindowsIn(spool);
  CHECK(all.size() > kRounds / 2);
  CHECK(std::ranges::includes(all, committed));
  CHECK(WindowsIn(database) == all);
  for (const auto& [id, weight] : WeightPerSession(spool)) {
    CAPTURE(id);
    if (weight > 0) CHECK(IntegerAt(fleet.Get("/sessions/" + id + "/top"), "/total") == weight);
  }
  CHECK_FALSE(std::filesystem::exists(spool + ".damaged"));
}

}  // namespace
}  // namespace sonde
