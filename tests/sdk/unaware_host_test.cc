// Programs that do what they like with descriptors, signals and threads.
#include "base/file.h"
#include "tests/recording/recorded.h"
#include "tests/sdk/preloading.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

struct UnawareHostTest {
  Recorded RunPreloaded(const std::string& script, const std::string& duration = "1h") const {
    OutputOf({"sh", "-c", script, Workload("unaware_host")},
             {.environment = {"WITH=LD_PRELOAD=" + BuildPath("lib/libsonde.so"),
                              "SONDE_OUTPUT=out.sonde", "SONDE_DURATION=" + duration},
              .directory = folder.path()});
    return Recorded::FromBytes(Must(ReadFile(folder / "out.sonde")));
  }

  TemporaryDirectory folder;
};

TEST_CASE_METHOD(UnawareHostTest, "a program may close our descriptors and reuse their numbers") {
  SKIP_UNLESS_PRELOADABLE();
  // The program looks at its descriptors once the recording has ended and closed its own.
  const Recorded recorded =
      RunPreloaded(R"(until [ -e out.sonde ]; do sleep 0.1; done | env "$WITH" "$0" reuse)", "2s");
  const auto& notes = recorded.profile.quality.notes;
  CHECK(notes.contains("the program closed Sonde's descriptors, so samples may be missing"));
  CHECK(recorded.Weight([](const auto& stack) { return stack.Has("after_closing"); }) > 0);
}

TEST_CASE_METHOD(UnawareHostTest, "a preloaded program keeps its low descriptors, even as root") {
  SKIP_UNLESS_PRELOADABLE();
  const Recorded recorded = RunPreloaded(R"(ulimit -n 256; exec env "$WITH" bash -ec '
    for fd in 3 4 5 6 7 8 9; do eval "exec $fd>>mine"; done
    until [ -e out.sonde ]; do :; done
    for fd in 3 4 5 6 7 8 9; do printf $fd >&$fd; done')",
                                         "100ms");
  CHECK(Must(ReadFile(folder / "mine")) == "3456789");
  CHECK(recorded.profile.quality.samplers.contains("signal"));
  CHECK(recorded.profile.quality.notes.empty());
}

TEST_CASE_METHOD(UnawareHostTest, "a thread that takes signals only in ppoll gets one at most") {
  SKIP_UNLESS_PRELOADABLE();
  const Recorded recorded = RunPreloaded(R"(exec env "$WITH" "$0" wait)");
  CHECK(recorded.profile.quality.missed_cpu > 250'000'000);
}

TEST_CASE("a recording that main started does not outlive the threads of the program") {
  SKIP_UNLESS_PRELOADABLE();
  Subprocess host({Workload("unaware_host"), "leave", BuildPath("lib/libsonde.so")},
                  {.environment = {"SONDE_SAMPLER=signal"}});
  REQUIRE(WaitUntil([&] { return !host.Running(); }));
  CHECK(host.Wait().code == 0);
}

}  // namespace
}  // namespace sonde
