// The BPF sampler on a program that publishes OpenTelemetry's thread context without libsonde.
#include "tests/e2e/fleet.h"
#include "tests/recording/program_labels.h"
#include "tests/support/go_toolchain.h"

namespace sonde {
namespace {

void CheckPhases(const Arguments& command) {
  const Recorded recorded = RecordCommand(command, {"--sampler", "bpf"});
  INFO(command.at(command.size() - 2) << "\n" << recorded.Describe());
  CheckLabelsIn(recorded, "in_home", {{"route", "/home"}}, true);
  CheckLabelsIn(recorded, "in_shop", {{"route", "/shop"}, {"user", "ann"}}, true);
  CheckLabelsIn(recorded, "in_untouched", {});
  CheckLabelsIn(recorded, "in_invalid", {});
}

std::string Library(const std::string& name) { return BuildPath("workloads/otel_" + name + ".so"); }

TEST_CASE("Thread labels are read from an executable") {
  SKIP_WITHOUT_BPF();
  CheckPhases({Workload("otel_program"), "phases"});
}

TEST_CASE("Thread labels are read from a library that is loaded at the start, in each TLS model") {
  SKIP_WITHOUT_BPF();
  const std::string library = Library(GENERATE("descriptor", "gnu", "initial_exec"));
  CheckPhases({"env", "LD_PRELOAD=" + library, Workload("otel_loader"), library, "phases"});
}

TEST_CASE("Thread labels are read from a library that is loaded later, in each TLS model") {
  SKIP_WITHOUT_BPF();
  const std::string library = Library(GENERATE("descriptor", "gnu", "initial_exec", "symbolic"));
  // Without room in static storage, a descriptor leads to a block that is allocated on first use.
  CheckPhases({"env", "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=0", Workload("otel_loader"),
               library, "phases"});
}

TEST_CASE(
    "A running process has its thread labels from the first sample, and its trace on request") {
  SKIP_WITHOUT_BPF();
  const Subprocess target({Workload("otel_loader"), Library("descriptor"), "forever"});
  REQUIRE(WaitUntil([&] { return target.Out() == "ready\n"; }));
  Recorder recorder({"--sampler", "bpf", "--pid", std::to_string(target.pid()), "--by", "span_id"});
  recorder.AwaitStart();
  AwaitCpuTime(target.pid(), std::chrono::milliseconds(100));
  const Recorded recorded = recorder.Stop();
  INFO(recorded.Describe());
  CheckLabelsIn(recorded, "in_home",
                {{"route", "/home"},
                 {"trace_id", "4142434445464748494a4b4c4d4e4f50"},
                 {"span_id", "6162636465666768"}});
  CHECK(recorded.profile.quality.labels_unreadable == 0);
}

TEST_CASE("A separate agent reads a program's thread labels in a session") {
  SKIP_WITHOUT_BPF();
  Fleet fleet;
  fleet.StartAgent("host");
  const Subprocess target({Workload("otel_loader"), Library("descriptor"), "forever"});
  REQUIRE(WaitUntil([&] { return target.Out() == "ready\n"; }));
  const Outcome session =
      fleet.Sonde({"session", "start", "--pid", std::to_string(target.pid()), "--hz", "999",
                   "--duration", "1s", "--wait", "--format", "sonde", "-o", "-"});
  REQUIRE(session.code == 0);
  CheckLabelsIn(Recorded::FromBytes(session.out), "in_home",
                {{"agent", "host"}, {"route", "/home"}});
}

TEST_CASE("A key without a name and a wild pointer count as unreadable labels") {
  SKIP_WITHOUT_BPF();
  const Recorded recorded =
      RecordCommand({Workload("otel_program"), "damaged"}, {"--sampler", "bpf"});
  INFO(recorded.Describe());
  CheckLabelsIn(recorded, "in_unnamed", {{"route", "/home"}}, true);
  CheckLabelsIn(recorded, "in_wild", {});
  const Quality& quality = recorded.profile.quality;
  CHECK(100.0 * quality.labels_unreadable / quality.samples + 0.01 >=
        recorded.PercentIn("in_unnamed") + recorded.PercentIn("in_wild"));
}

TEST_CASE("A sample in a cgo program has its goroutine's labels and its thread's") {
  SKIP_WITHOUT_BPF();
  const std::optional<GoToolchain> go = GoToolchain::System();
  if (!go) SKIP_TEST("needs Go");
  const Recorded recorded =
      RecordCommand({go->Build("both_labels.go", {}, true), Library("gnu")}, {"--sampler", "bpf"});
  INFO(recorded.Describe());
  CHECK(recorded.Weight([](const RecordedStack& stack) {
    return stack.Has("in_home") && LabelValue(stack.labels, "tenant") == "acme" &&
           LabelValue(stack.labels, "route") == "/home";
  }) > 0);
}

TEST_CASE("The perf sampler says that it sees no thread labels") {
  if (geteuid() != 0) SKIP_TEST("needs root");
  const Recorded recorded =
      RecordCommand({Workload("otel_loader"), Library("gnu"), "phases"}, {"--sampler", "perf"});
  CHECK_THAT(recorded.outcome.err, Has("the perf sampler sees no thread labels"));
}

}  // namespace
}  // namespace sonde
