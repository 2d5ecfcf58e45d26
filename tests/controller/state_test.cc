#include "controller/sessions/state.h"

#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;
using link::RunEnd;
using link::RunPhase;

constexpr WallTime kNoon(12h);

// A ten-second session that began at noon, on one agent that is online.
struct StateTest {
  void Report(const link::RunReport& report) {
    run.progress = AfterReport(run.progress, report, kNoon);
  }
  void Finish(RunEnd end, uint32_t windows = 0, bool matched = true) {
    Report({.phase = RunPhase::kFinished, .end = end, .matched = matched, .windows = windows});
  }
  void Window() { run.progress = AfterWindow(run.progress, kNoon); }
  std::string_view At(Duration elapsed) {
    run.progress = AfterTime(session, run, kNoon + elapsed);
    return State();
  }
  std::string_view State() const { return NameOf(run.progress.state); }
  Verdict Judged() const { return Judge({session, {run}}); }

  SessionRecord session{.created = kNoon};
  RunRecord run{.agent_name = "web", .presence = {true, kNoon - 1h}};
};

TEST_CASE_METHOD(StateTest, "a run follows its agent's reports to a complete session") {
  CHECK(Judged().state == "pending");
  Report({.phase = RunPhase::kRecording});
  CHECK(State() == "running");
  Report({.phase = RunPhase::kUploading, .end = RunEnd::kDuration, .windows = 1});
  CHECK(State() == "uploading");
  Window();
  CHECK(Judged().state == "running");
  CHECK_FALSE(Judged().complete);
  Finish(RunEnd::kDuration, 1);
  CHECK(Judged().state == "done");
  CHECK(Judged().complete);

  const RunProgress done = run.progress;
  Finish(RunEnd::kFailed, 5);
  CHECK(run.progress == done);
}

TEST_CASE_METHOD(StateTest, "a failed run gives the session its reason") {
  Report({.phase = RunPhase::kFinished, .end = RunEnd::kFailed, .reason = "no sampler"});
  CHECK(Judged().failed);
  CHECK_THAT(Judged().reason, Has("has failed: no sampler"));
}

TEST_CASE_METHOD(StateTest, "windows that never came are reported as lost") {
  Window();
  Report({"", RunPhase::kFinished, RunEnd::kDuration, "", "bpf", true, 3, "the disk is full"});
  CHECK(State() == "done");
  CHECK(run.progress.reason == "2 of 3 windows were lost: the disk is full");
  CHECK_FALSE(Judged().complete);
  CHECK_FALSE(Judged().failed);
}

TEST_CASE_METHOD(StateTest, "an interrupted run fails, and its earlier windows are a result") {
  Window();
  Report({"", RunPhase::kFinished, RunEnd::kInterrupted, "the host rebooted", "bpf", false, 1});
  CHECK(State() == "failed");
  CHECK_THAT(Judged().reason, Has("the host rebooted"));
  CHECK_FALSE(Judged().failed);
}

TEST_CASE_METHOD(StateTest, "a session fails only if no process matched on any agent") {
  Window();
  Finish(RunEnd::kDuration, 1, false);
  CHECK(Judged().failed);
  CHECK_THAT(Judged().reason, Has("no process matched"));
  const RunRecord idle{.progress = {.state = RunState::kDone, .finished = true, .matched = true}};
  CHECK(Judge({session, {run, idle}}).complete);
}

TEST_CASE_METHOD(StateTest, "an offline agent is skipped, or awaited until the session expires") {
  run.presence.online = false;
  CHECK(FirstProgress(session.request, run.presence).state == RunState::kSkipped);
  session.request.expires = 72h;
  run.progress = FirstProgress(session.request, run.presence);
  CHECK(At(72h - 1s) == "pending");
  CHECK_THAT(ExplainRun(run), Has("offline since 1970-01-01T11:00"));
  CHECK(At(72h) == "expired");
  CHECK(Judged().failed);

  // When it returns, it is told not to start.
  CHECK(OrderOf(session, run.progress).cancelled);
  Finish(RunEnd::kCancelled);
  CHECK(State() == "expired");
}

TEST_CASE_METHOD(StateTest, "an agent that returns just in time is given time to answer") {
  session.request.expires = 1h;
  run.presence = {true, kNoon + 1h - 1s};
  CHECK(At(1h + 1min) == "pending");
  CHECK(At(1h + 5min) == "expired");
}

TEST_CASE_METHOD(StateTest, "a run stops waiting for a vanished agent, but takes its late data") {
  Report({.phase = RunPhase::kRecording});
  CHECK(At(1h) == "running");
  run.presence = {false, kNoon + 1h};
  CHECK(At(1h + 4min) == "running");
  CHECK(At(1h + 5min) == "expired");
  CHECK(Judged().ended);

  run.presence = {true, kNoon + 72h};
  Report({.phase = RunPhase::kUploading, .end = RunEnd::kDuration, .windows = 1});
  Window();
  CHECK(Judged().ended);
  Finish(RunEnd::kDuration, 1);
  CHECK(Judged().complete);
}

TEST_CASE_METHOD(StateTest, "an agent may be offline for as long as it is recording") {
  session.request.duration = 24h;
  Report({.phase = RunPhase::kRecording});
  run.presence = {false, kNoon + 1s};
  CHECK(At(24h + 4min) == "running");
  CHECK(At(24h + 5min) == "expired");
}

TEST_CASE_METHOD(StateTest, "waiting and expiry count from the start time") {
  session.request.start_in = 24h;
  SECTION("an agent that stays offline is skipped only then") {
    run.presence.online = false;
    run.progress = FirstProgress(session.request, run.presence);
    CHECK(At(24h - 1s) == "pending");
    CHECK(At(24h) == "skipped");
  }
  SECTION("one that has had the order may be recording") {
    session.request.duration = 1h;
    run.presence = {false, kNoon + 1s};
    CHECK(At(25h + 4min) == "pending");
    CHECK(At(25h + 5min) == "expired");
  }
  SECTION("an expiry") {
    session.request.expires = 2h;
    run.presence.online = false;
    CHECK(At(26h - 1s) == "pending");
    CHECK(At(26h) == "expired");
  }
}

TEST_CASE_METHOD(StateTest, "a run that is done without a sample says so") {
  Finish(RunEnd::kDuration);
  CHECK_THAT(ExplainRun(run), Has("no samples"));
  CHECK(Judged().complete);
}

TEST_CASE_METHOD(StateTest, "a cancelled session waits for online agents alone") {
  Report({.phase = RunPhase::kRecording});
  session.cancelled = true;
  CHECK(OrderOf(session, run.progress).cancelled);
  CHECK(At(1s) == "running");
  CHECK(Judged().state == "cancelled");
  CHECK_FALSE(Judged().ended);
  run.presence.online = false;
  CHECK(At(2s) == "cancelled");
}

}  // namespace
}  // namespace sonde
