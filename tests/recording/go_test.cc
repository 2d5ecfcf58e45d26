#include "tests/recording/tenants.h"
#include "tests/support/go_toolchain.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

void CheckTenants(const Recorded& recorded) {
  INFO(recorded.Describe());
  const double acme =
      recorded.Percent([](const auto& stack) { return IsTenantWork(stack, "acme"); });
  const double other =
      recorded.Percent([](const auto& stack) { return IsTenantWork(stack, "München"); });
  CHECK(std::abs(acme - 75) <= 4);
  CHECK(std::abs(other - 25) <= 4);
  CHECK(recorded.PercentComplete() >= 99);
  CHECK(recorded.profile.quality.labels_clipped == 0);
}

// The workload runs by the wall clock, and we want a number of samples.
Recorded RecordRunning(const std::string& program) {
  const Subprocess tenants({program, "600"});
  AwaitCpuTime(tenants.pid(), std::chrono::milliseconds(50));
  Recorder recorder({"--pid", std::to_string(tenants.pid()), "--duration", "10m"});
  recorder.AwaitStart();
  AwaitCpuTime(tenants.pid(), std::chrono::seconds(2));
  Recorded recorded = recorder.Stop();
  CHECK(recorded.profile.quality.labels_unreadable == 0);  // Not even the first sample's.
  return recorded;
}

}  // namespace

TEST_CASE("Labels in a map split the tenants 75 to 25") {
  SKIP_WITHOUT_BPF();
  const auto go = GoToolchain::System();
  if (!go) SKIP_TEST("needs go");
  CheckTenants(RecordRunning(go->Build("tenants.go")));
}

TEST_CASE("Labels in a slice split the tenants 75 to 25") {
  SKIP_WITHOUT_BPF();
  const auto go = GoToolchain::Release("1.26");
  if (!go) SKIP_TEST("needs Go 1.26, which ci/test.sh installs with micromamba");
  CheckTenants(RecordRunning(go->Build("tenants.go")));
}

TEST_CASE("A Go program that starts during the recording has its labels") {
  SKIP_WITHOUT_BPF();
  const auto go = GoToolchain::System();
  if (!go) SKIP_TEST("needs go");
  CheckTenants(RecordCommand({go->Build("tenants.go"), "4"}));
}

}  // namespace sonde
