#include <csignal>
#include <filesystem>

#include "tests/recording/recorded.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

Outcome Record(Arguments arguments, const SubprocessOptions& options = {}) {
  arguments.insert(arguments.begin(), {Program("sonde"), "record"});
  return Run(arguments, options);
}

}  // namespace

TEST_CASE("Record passes on the command's exit code and keeps its own apart") {
  SKIP_WITHOUT_BPF();
  CHECK(Record({"-o", "-", "--", "sh", "-c", "exit 7"}).code == 7);
  CHECK(Record({"-o", "-", "--", "sh", "-c", "kill -9 $$"}).code == 137);
  const Outcome missing = Record({"-o", "-", "--", "/no/such/program"});
  CHECK(missing.code == 127);
  CHECK_THAT(missing.err, Has("cannot run \"/no/such/program\": No such file"));
  CHECK(Record({"--hz", "0", "--", "true"}).code == 125);
}

TEST_CASE("A command does not run when its profile could not be written") {
  const TemporaryDirectory directory;
  const Outcome outcome =
      Record({"-o", directory / "no/profile.sonde", "--", "touch", directory / "ran"});
  CHECK(outcome.code == 125);
  CHECK(std::filesystem::is_empty(directory.path()));
}

TEST_CASE("Record needs exactly one target") {
  CHECK(Record({}).code == 2);
  CHECK(Record({"--pid", "1", "--name", "x"}).code == 2);
  CHECK_THAT(Record({"--name", "x", "--", "true"}).err, Has("one thing to record"));
}

TEST_CASE(
    "With the profile on standard output the command writes to standard error, without the token") {
  SKIP_WITHOUT_BPF();
  const Outcome outcome = Record({"-o", "-", "--hz", "999", "--", "sh", "-c",
                                  "echo \"token=$SONDE_TOKEN.\"; exec $0 0.2", Workload("split")},
                                 {.environment = {"SONDE_TOKEN=secret"}});
  CHECK(outcome.code == 0);
  CHECK_THAT(outcome.out, Has(";main;sixty "));
  CHECK_THAT(outcome.out, !Has("token="));
  CHECK_THAT(outcome.err, Has("token=."));
}

TEST_CASE("A request to stop reaches the command, and the profile is still written") {
  SKIP_WITHOUT_BPF();
  const TemporaryDirectory directory;
  Recorder recorder(
      {"--", "sh", "-c", "$0 0.2; touch $1; exec $0 600", Workload("split"), directory / "ran"});
  REQUIRE(WaitUntil([&] { return std::filesystem::exists(directory / "ran"); }));
  const Recorded recorded = recorder.Stop();
  CHECK(recorded.outcome.code == 128 + SIGINT);
  CHECK(recorded.PercentIn("sixty") > 30);
}

TEST_CASE("Doctor finds the BPF sampler, or names what is missing") {
  SKIP_WITHOUT_BPF();
  const Outcome as_root = Run({Program("sonde"), "doctor"});
  CHECK(as_root.code == 0);
  CHECK_THAT(as_root.out, Has("will use the bpf sampler"));
  const Outcome without = Run({"setpriv", "--bounding-set=-all", Program("sonde"), "doctor"});
  CHECK_THAT(without.out, Has("missing CAP_BPF"));
  CHECK_THAT(without.out, !Has("will use the bpf sampler"));
}

}  // namespace sonde
