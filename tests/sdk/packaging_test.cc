#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "tests/e2e/fleet.h"
#include "tests/recording/recorded.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

// Sonde as `cmake --install` leaves it, readable by all, and a copy of the examples beside it.
struct Installation {
  Installation() {
    std::filesystem::permissions(folder.path(), std::filesystem::perms::all);
    OutputOf({"cmake", "--install", BuildPath(""), "--prefix", folder / "prefix"});
    std::filesystem::copy(SourcePath("examples/sdk"), folder / "project");
    const std::string found =
        OutputOf({"find", folder / "prefix", "-name", "libsonde.so", "-printf", "%h"});
    options = {{"PKG_CONFIG_PATH=" + found + "/pkgconfig", "LD_LIBRARY_PATH=" + found},
               folder / "project"};
  }

  TemporaryDirectory folder;
  SubprocessOptions options;
};

void CheckLocalRecording(const std::string& program, const SubprocessOptions& options = {}) {
  const TemporaryDirectory folder;
  OutputOf({program, folder / "profile.sonde"}, options);
  const Recorded recorded = Recorded::FromBytes(Must(ReadFile(folder / "profile.sonde")));
  INFO(recorded.Describe());
  CHECK(recorded.Percent([](const RecordedStack& stack) {
    return stack.Has("main") && LabelValue(stack.labels, "phase") == "sort";
  }) > 40);
}

void CheckAnswersSession(const std::string& program, SubprocessOptions options) {
  const Fleet fleet;
  options.environment.push_back("SONDE_CONTROLLER=" + fleet.url());
  options.environment.push_back("SONDE_AGENT_TOKEN=" + fleet.join_token());
  const Subprocess service({program}, options);
  REQUIRE(
      WaitUntil([&] { return fleet.Sonde({"agents"}).out.find("online") != std::string::npos; }));
  const Outcome session =
      fleet.Sonde({"session", "start", "--duration", "2s", "--wait", "--by", "tenant", "-o", "-"});
  INFO(session.err << service.Err());
  CHECK(session.code == 0);
  CHECK_THAT(session.out, Has("tenant=acme;"));
}

}  // namespace

TEST_CASE("The library exports only its own calls, and needs none of the libraries that it hides") {
  const std::string library = BuildPath("lib/libsonde.so");
  const std::string exports =
      OutputOf({"nm", "--dynamic", "--defined-only", "--just-symbols", library});
  CHECK_THAT(exports, Has("sonde_start\n"));
  for (const std::string_view name : Split(Trim(exports), '\n')) {
    INFO(name);
    CHECK((name.starts_with("sonde_") || name == "otel_thread_ctx_v1"));
  }
  const std::string needed = OutputOf({"readelf", "--dynamic", library});
  for (const char* name : {"libssl", "libcrypto", "libsqlite", "libbpf", "libelf", "libdw", "libz",
                           "libboost", "TEXTREL"}) {
    CHECK_THAT(needed, !Has(name));
  }
}

TEST_CASE_METHOD(Installation, "A CMake project builds and runs against the installed package") {
  OutputOf({"cmake", "-G", "Ninja", "-B", "build", "-DCMAKE_PREFIX_PATH=" + folder / "prefix"},
           options);
  OutputOf({"cmake", "--build", "build"}, options);
  CheckLocalRecording(folder / "project/build/local_recording");
  CheckAnswersSession(folder / "project/build/service", {});
}

TEST_CASE_METHOD(Installation, "C and Go programs build and run with pkg-config") {
  OutputOf(
      {"sh", "-c",
       "cc -std=c99 -pedantic -Wall -Werror local_recording.c $(pkg-config --cflags --libs sonde)"},
      options);
  CheckLocalRecording(folder / "project/a.out", options);
  if (!IsInstalled("go")) SKIP_TEST("needs go");
  OutputOf({"env", "CGO_ENABLED=1", "go", "build", "worker.go"}, options);
  CheckAnswersSession(folder / "project/worker", options);
}

TEST_CASE("A CMake project builds and runs with FetchContent from a git URL") {
  const Outcome head = Run({"git", "-C", SourcePath(""), "rev-parse", "HEAD"});
  if (head.code != 0) SKIP_TEST("needs a git checkout");
  // With the same relative paths every time, the compiler cache spares most of the work.
  const TemporaryDirectory folder;
  std::filesystem::copy(SourcePath("examples/sdk"), folder.path());
  const SubprocessOptions options = {{"CCACHE_BASEDIR=" + folder.path(), "CCACHE_NOHASHDIR=1"},
                                     folder.path()};
  OutputOf({"cmake", "-G", "Ninja", "-B", "build", "-DSONDE_REPOSITORY=file://" + SourcePath(""),
            "-DSONDE_TAG=" + std::string(Trim(head.out)), "-DCMAKE_BUILD_TYPE=None",
            "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"},
           options);
  OutputOf({"cmake", "--build", "build", "--target", "local_recording"}, options);
  CheckLocalRecording(folder / "build/local_recording");
}

TEST_CASE_METHOD(Installation,
                 "An ordinary user records a command where neither BPF nor perf is allowed") {
  Arguments command = {folder.Copy(Workload("confined"), "confined"),
                       folder / "prefix/bin/sonde",
                       "record",
                       "-o",
                       folder / "profile.sonde",
                       "--",
                       "sh",
                       "-c",
                       "$0 200 1; exit 3",
                       folder.Copy(Workload("deep"), "deep")};
  if (geteuid() == 0)
    command.insert(command.begin(),
                   {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"});
  const Outcome outcome = Run(command);
  INFO(outcome.err);
  REQUIRE(outcome.code == 3);
  CHECK_THAT(outcome.err, Has("with signal"));
  CHECK_THAT(outcome.err, Has("start the perf sampler"));
  const Recorded recorded = Recorded::FromBytes(Must(ReadFile(folder / "profile.sonde")));
  CHECK(recorded.PercentComplete() >= 99);
  CHECK(recorded.PercentIn("leaf") > 90);
  CHECK(std::abs(recorded.profile.Total() - 1'000'000'000) < 150'000'000);
}

TEST_CASE("Recording a static program from inside fails, and says why") {
  const Outcome outcome = Run({Program("sonde"), "record", "--sampler", "signal", "-o", "-", "--",
                               Workload("split_static"), "0.01"});
  CHECK(outcome.code == 125);
  CHECK_THAT(outcome.err, Has("static and set-user-id programs"));
}

}  // namespace sonde
