#include <sys/stat.h>

#include <algorithm>

#include "base/file.h"
#include "tests/recording/recorded.h"
#include "tests/support/go_toolchain.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

constexpr double kSecond = 1e9;

// Runs a scene of signal_host.cc, which checks for itself that it came to no harm.
Recorded Play(const std::string& scene, const std::string& sampler = "signal") {
  const TemporaryDirectory folder;
  chmod(folder.path().c_str(), 0777);
  const Outcome outcome = Run({Workload("signal_host"), scene, folder / "out.sonde",
                               Workload("first_twin.so"), Workload("other_twin.so")},
                              {.environment = {"SONDE_SAMPLER=" + sampler}});
  INFO(outcome.err);
  REQUIRE(outcome.code == 0);
  Recorded recorded = Recorded::FromBytes(Must(ReadFile(folder / "out.sonde")));
  CHECK(recorded.profile.quality.samplers == std::set<std::string>{"signal"});
  return recorded;
}

double SecondsIn(const Recorded& recorded, const std::string& function) {
  const int64_t weight = recorded.Weight([&](const auto& stack) { return stack.Has(function); });
  return static_cast<double>(weight) / kSecond;
}

TEST_CASE("The signal sampler finds the split, in CPU time that really passed") {
  const Recorded recorded = Play("split");
  INFO(recorded.Describe());
  CHECK(recorded.PercentIn("sixty") == Approx(60).margin(8));
  CHECK(recorded.PercentIn("thirty") == Approx(30).margin(8));
  CHECK(recorded.PercentIn("ten") == Approx(10).margin(6));
  CHECK(SecondsIn(recorded, "main") == Approx(1.5).margin(0.15));
  CHECK(recorded.PercentComplete() >= 99);
}

TEST_CASE("An ordinary user gets whole stacks of 200 KiB, and is told why not from BPF") {
  const Recorded recorded = Play("deep", "auto");
  INFO(recorded.Describe());
  const Recorded deep = recorded.Where([](const auto& stack) { return stack.Has("leaf"); });
  CHECK(deep.Percent([](const auto& stack) {
    return stack.IsComplete() && std::ranges::count(stack.frames, "descend") == 200;
  }) >= 99);
  CHECK(SecondsIn(recorded, "leaf") > 0.3);
  CHECK_THAT(QualityJson(recorded.profile.quality), Has("missing CAP_BPF"));
}

TEST_CASE("Under a seccomp filter the signal sampler is used, and the result says why") {
  const TemporaryDirectory folder;
  OutputOf({Workload("confined"), Workload("signal_host"), "small_stacks", folder / "out.sonde"});
  const Recorded recorded = Recorded::FromBytes(Must(ReadFile(folder / "out.sonde")));
  CHECK(recorded.profile.quality.samplers == std::set<std::string>{"signal"});
  CHECK_THAT(QualityJson(recorded.profile.quality), Has("seccomp"));
}

TEST_CASE("Old and new threads are sampled, and one that blocks signals counts as missed") {
  const Recorded recorded = Play("threads");
  INFO(recorded.Describe());
  CHECK(SecondsIn(recorded, "old_thread") == Approx(0.5).margin(0.1));
  CHECK(SecondsIn(recorded, "new_thread") == Approx(0.45).margin(0.15));
  CHECK(SecondsIn(recorded, "blocks_signals") == 0);
  CHECK(recorded.profile.quality.missed_cpu / kSecond == Approx(0.6).margin(0.15));
  CHECK_THAT(QualityJson(recorded.profile.quality), Has("threads that block signals"));
}

TEST_CASE("A library never gets the names of another that took its place") {
  const Recorded recorded = Play("twins");
  INFO(recorded.Describe());
  CHECK(recorded.Weight([](const auto& stack) {
    return stack.Passes({"calls_first_twin", "other_twin"}) ||
           stack.Passes({"calls_second_twin", "first_twin"});
  }) == 0);
  CHECK(SecondsIn(recorded, "first_twin") > 0.1);
  CHECK(SecondsIn(recorded, "other_twin") > 0.1);
}

TEST_CASE("Threads that throw, unwind, allocate and load libraries all have samples") {
  const Recorded recorded = Play("churn");
  INFO(recorded.Describe());
  for (int i = 0; i < 8; ++i) {
    const std::string name = "churn" + std::to_string(i);
    CHECK(recorded.Weight([&](const auto& stack) { return stack.labels.at("thread") == name; }) >
          0);
  }
}

TEST_CASE("A 2 GB process can fork, popen and system at 1 kHz, and its child can record") {
  const Recorded child = Play("forks");
  INFO(child.Describe());
  CHECK(SecondsIn(child, "sixty") > 0);
}

TEST_CASE("Blocking calls are not interrupted, and errno is kept") {
  const Recorded recorded = Play("blocking_calls");
  INFO(recorded.Describe());
  CHECK(SecondsIn(recorded, "sixty") > 0.4);
  CHECK(recorded.Weight([](const auto& stack) { return !stack.Has("main"); }) > 0);
}

TEST_CASE("A program keeps its own SIGPROF handler, and may take the sampler's signal") {
  const Recorded recorded = Play("own_signals");
  INFO(recorded.Describe());
  CHECK(SecondsIn(recorded, "ten") > 0);
  CHECK(SecondsIn(recorded, "leaf") > 0.1);
}

TEST_CASE("A minimal alternate stack and the smallest thread stack are sampled unharmed") {
  const Recorded recorded = Play("small_stacks");
  INFO(recorded.Describe());
  CHECK(SecondsIn(recorded, "leaf") > 0.2);
  CHECK(SecondsIn(recorded, "small_thread") > 0.1);
  CHECK(recorded.PercentComplete() >= 95);
}

TEST_CASE("Stacks are followed from an alternate stack, and copied from a coroutine's") {
  const Recorded recorded = Play("other_stacks");
  INFO(recorded.Describe());
  CHECK(recorded.Percent([](const auto& stack) {
    return stack.IsComplete() && stack.Passes({"main", "raises", "in_handler"});
  }) == Approx(50).margin(15));
  CHECK(recorded.Percent([](const auto& stack) {
    return stack.Has("in_coroutine") && stack.frames.size() > 1;
  }) == Approx(50).margin(15));
}

TEST_CASE("A cgo program is recorded while runtime/pprof records it too") {
  const auto go = GoToolchain::System();
  if (!go) SKIP_TEST("needs Go");
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  SKIP_TEST("needs a libsonde without a sanitizer, which a Go program can load");
#endif
  const TemporaryDirectory folder;
  OutputOf({go->Build("beside_pprof.go", {}, true), BuildPath("lib/libsonde.so"),
            folder / "out.sonde", folder / "go.pprof"},
           {.environment = {"SONDE_SAMPLER=signal"}});
  const Recorded recorded = Recorded::FromBytes(Must(ReadFile(folder / "out.sonde")));
  INFO(recorded.Describe());
  CHECK(recorded.Percent(
            [](const auto& stack) { return stack.IsComplete() && stack.Has("main.work"); }) > 80);
  CHECK_THAT(go->Run({"tool", "pprof", "-top", folder / "go.pprof"}), Has("main.work"));
}

TEST_CASE("The ring and recordings at several rates at once have no data race") {
  if (access(Workload("signal_races").c_str(), X_OK) != 0) {
    SKIP_TEST("needs ThreadSanitizer, which cannot be combined with this build's sanitizer");
  }
  // GCC 12's runtime cannot cope with the widest address randomization.
  const Arguments fixed = {"setarch", "-R", Workload("signal_races")};
  const bool may_fix = Run({"setarch", "-R", "true"}).code == 0;
  const Outcome outcome = Run(may_fix ? fixed : Arguments{Workload("signal_races")});
  if (!may_fix && outcome.err.find("unexpected memory mapping") != std::string::npos) {
    SKIP_TEST("needs an address space layout that ThreadSanitizer supports");
  }
  INFO(outcome.err);
  CHECK(outcome.code == 0);
}

}  // namespace
}  // namespace sonde
