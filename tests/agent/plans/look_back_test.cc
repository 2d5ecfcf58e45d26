#include "profile/builder.h"
#include "profile/encoding.h"
#include "tests/agent/plans/device.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

struct LookBackDevice : Device {
  LookBackDevice() {
    plan.look_back = 20s;
    plan.look_back_hz = 10;
    processes = {{{10, 1, "server"}}};
  }

  // The look-back's next window, in which processes 10 and 11 were on a CPU all the time.
  void EndWindow(BootTime end) {
    const Duration length = end - cut;
    ProfileBuilder builder;
    const std::vector<int64_t> values = {length.count(), length / 100ms};
    for (const char* pid : {"10", "11"}) {
      builder.AddStack(std::vector<FrameId>(), builder.InternLabels({{"pid", pid}}), values);
    }
    Profile profile = std::move(builder).Finish();
    profile.quality.samples = 2 * values[1];
    dispatcher->OnLookBackWindow(
        look_back, LookBackWindow{std::exchange(cut, end), end, Must(EncodeProfile(profile))});
    Advance();
  }

  // The trigger fires after 65 s. The window of the last second is still open.
  void PlayUntilItFires() {
    Connect({plan});
    for (int second = 0; second < 64; ++second) {
      if (second == 60) processes[0].load = 1;
      Pass(1s);
      EndWindow(now);
    }
    CHECK_FALSE(Must(spool.HasRuns()));
    Pass(1s);
    REQUIRE(started.size() == 1);
  }

  link::Plan plan = CpuTrigger();
  BootTime cut = now;
};

TEST_CASE_METHOD(LookBackDevice, "a run begins with its process's look-back, with no gap") {
  PlayUntilItFires();
  CHECK(look_back_options.hz == 10);
  CHECK(look_back_options.target.text == "server");
  CHECK_FALSE(look_back_options.duration.has_value());
  const BootTime fired = now;
  EndWindow(fired - 200ms);  // One that was being named.
  EndWindow(fired);
  Pass(1s);
  EndWindow(now);  // The run's own recording has this time.
  Serve();

  BootTime reached = fired - 20s;
  int64_t total = 0;
  uint64_t samples = 0;
  for (const auto& [id, chunk] : committed) {
    CHECK(chunk.start == std::exchange(reached, chunk.end));
    const Profile profile = Must(DecodeProfile(chunk.bytes, kMaxUploadBytes));
    total += profile.Total();
    samples += profile.quality.samples;
    for (const Stack& stack : profile.stacks) {
      CHECK(profile.label_sets[stack.labels] == Labels{{"look_back", "true"}, {"pid", "10"}});
    }
  }
  CHECK(reached == fired);
  CHECK(Duration(total) == 20s);
  CHECK(samples == 200);
}

TEST_CASE_METHOD(LookBackDevice, "a run waits for the end of its look-back, but not for ever") {
  PlayUntilItFires();
  const BootTime fired = now;
  const link::RunReport& report = reports.at(started[0].order.session);
  Pass(15s);
  CHECK(report.end == link::RunEnd::kNone);
  std::string loss;
  SECTION("it comes") { EndWindow(fired); }
  SECTION("the look-back ends") { dispatcher->OnLookBackEnd(look_back, RecordingEnd()); }
  SECTION("it never comes") { loss = "the end of the look-back was not ready within 30s"; }
  Pass(15s);
  Serve();
  CHECK(report.end == link::RunEnd::kDuration);
  CHECK(report.loss == loss);
  CHECK(report.windows == committed.size() + (loss.empty() ? 0 : 1));
}

TEST_CASE_METHOD(LookBackDevice, "a look-back that fails starts again, ever less often") {
  Connect({plan});
  sampler_failure = "missing CAP_BPF";
  dispatcher->OnLookBackEnd(look_back, Fail("it broke"));
  Advance();
  Pass(1h);
  CHECK(look_back_starts.at(1) - look_back_starts.at(0) == 1s);
  CHECK(look_back_starts.size() < 25);
  CHECK_THAT(LatestStatus().plans.at(0).problem, Has("missing CAP_BPF"));
  sampler_failure.clear();
  Pass(LookBack::kLongestRetry);
  CHECK(LatestStatus().plans.at(0).problem.empty());

  Connect({});
  CHECK(look_back_stopped);
  EndWindow(now);
  dispatcher->OnLookBackEnd(look_back, RecordingEnd());
  look_back_starts.clear();
  Pass(1h);
  CHECK(look_back_starts.empty());
}

TEST_CASE_METHOD(LookBackDevice, "the policy also limits a look-back") {
  Policy& policy = options.scheduler.policy;
  SECTION("its rate") {
    plan.look_back_hz = 199;
    policy.max_hz = 99;
  }
  SECTION("its length") { policy.max_duration = 29s; }
  Restart();
  Connect({plan});
  CHECK(look_back_starts.empty());
  CHECK_THAT(LatestStatus().plans.at(0).problem, Has("with its look-back") && Has("policy"));
}

TEST_CASE("a ring that is full drops its oldest windows, and says so") {
  LookBackRing ring;
  for (BootTime end(1s); end <= BootTime(10s); end += 1s) {
    ring.Add({end - 1s, end, std::string(LookBackRing::kMaxBytes / 4, 'x')}, 1min);
  }
  CHECK(ring.Since(BootTime()).windows.size() == 4);
  CHECK(ring.Since(BootTime()).clipped);
  CHECK_FALSE(ring.Since(BootTime(6s)).clipped);
}

}  // namespace
}  // namespace sonde
