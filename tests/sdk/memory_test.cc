#include <sstream>

#include "agent/recorder/window_merger.h"
#include "base/file.h"
#include "profile/builder.h"
#include "sdk/allocation_site.h"
#include "tests/recording/recorded.h"
#include "tests/support/test.h"

// A sanitizer's allocator comes before any hook.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SKIP_WITHOUT_HOOKS() SKIP_TEST("needs a build without a sanitizer's allocator")
#else
#define SKIP_WITHOUT_HOOKS() static_cast<void>(0)
#endif

namespace sonde {
namespace {

constexpr double kMegabyte = 1e6;

Recorded Record(const std::string& scenario, const std::string& kind,
                const SubprocessOptions& options = {}, const std::string& program = "memory") {
  const TemporaryDirectory directory;
  const Outcome outcome = Run({Workload(program), scenario, kind, directory / "m.sonde"}, options);
  INFO(outcome.err);
  REQUIRE(outcome.code == 0);
  Recorded recorded = Recorded::FromBytes(Must(ReadFile(directory / "m.sonde")));
  recorded.outcome = outcome;
  return recorded;
}

double MegabytesIn(const Recorded& recorded, const std::string& function) {
  const auto has = [&](const RecordedStack& stack) { return stack.Has(function); };
  return static_cast<double>(recorded.Weight(has)) / kMegabyte;
}

// In the value `name`, of the stacks that end in `function`.
double SelfValue(const Profile& profile, const std::string& function, const std::string& name) {
  const size_t value = Must(profile.FindValue(name));
  int64_t sum = 0;
  for (size_t i = 0; i < profile.stacks.size(); ++i) {
    if (profile.FunctionAt(profile.stacks[i].leaf).name == function) {
      sum += profile.ValuesOf(i)[value];
    }
  }
  return static_cast<double>(sum);
}

bool IsNear(double value, double expected, double share = 0.1) {
  return value >= expected * (1 - share) && value <= expected * (1 + share);
}

// The program prints the names of its forms.
void CheckForms(const Recorded& recorded, double dropped) {
  std::istringstream forms(recorded.outcome.out);
  int count = 0;
  for (std::string form; forms >> form; ++count) {
    INFO(form);
    CHECK(IsNear(MegabytesIn(recorded, "Keep" + form), 10, 0.001));
    CHECK(IsNear(MegabytesIn(recorded, "Drop" + form), dropped, 0.001));
  }
  CHECK(count == 20);
}

TEST_CASE("heap names a leak of 100 MB, and neither what was freed nor what came before") {
  SKIP_WITHOUT_HOOKS();
  const Recorded heap = Record("leak", "heap");
  INFO(heap.Describe());
  CHECK(IsNear(SelfValue(heap.profile, "Leak", "heap"), 100 * kMegabyte));
  CHECK(IsNear(SelfValue(heap.profile, "Leak", "objects"), 10'000));
  // So nothing of Churn, LeakBefore or the SDK either.
  CHECK(heap.Percent([](const auto& stack) { return stack.Calls({"main", "Leak"}); }) == 100);
  CHECK(heap.PercentComplete() == 100);
  CHECK(heap.profile.quality.lost == 0);
  CHECK(heap.profile.quality.samplers == std::set<std::string>{"malloc"});
}

TEST_CASE("alloc also names a function that frees what it allocates") {
  SKIP_WITHOUT_HOOKS();
  const Recorded alloc = Record("leak", "alloc", {.environment = {"SONDE_SAMPLER=signal"}});
  INFO(alloc.Describe());
  CHECK(IsNear(MegabytesIn(alloc, "Leak"), 100));
  CHECK(IsNear(MegabytesIn(alloc, "Churn"), 2000, 0.15));
  CHECK(MegabytesIn(alloc, "LeakBefore") == 0);
  CHECK(alloc.profile.quality.lost == 0);
}

[[gnu::noipa]] uint64_t SiteOfWrapper(const AllocationSites& sites) {
  return sites.Here(nullptr, 100);
}

TEST_CASE("two callers of one wrapper are different sites, so one does not thin the other") {
  SKIP_WITHOUT_HOOKS();
  const AllocationSites sites;
  std::array<uint64_t, 3> repeated{};
  for (uint64_t& site : repeated) site = SiteOfWrapper(sites);
  const uint64_t other = SiteOfWrapper(sites);
  CHECK(repeated[1] == repeated[2]);
  CHECK(other != repeated[2]);
}

TEST_CASE("bytes and counts are unbiased from tiny allocations to large ones") {
  SKIP_WITHOUT_HOOKS();
  const Recorded alloc = Record("sizes", "alloc");
  INFO(alloc.Describe());
  for (const auto& [function, size] :
       {std::pair{"Tiny", 40.0}, {"Small", 1e3}, {"Medium", 5e4}, {"Large", 1e7}}) {
    INFO(function);
    CHECK(IsNear(SelfValue(alloc.profile, function, "alloc"), 200 * kMegabyte));
    CHECK(IsNear(SelfValue(alloc.profile, function, "allocations"), 200 * kMegabyte / size));
  }
}

TEST_CASE("every form of allocation counts once, and every form of freeing is seen") {
  SKIP_WITHOUT_HOOKS();
  CheckForms(Record("forms", "alloc"), 10);
  CheckForms(Record("forms", "heap"), 0);
}

TEST_CASE("preloaded hooks forward to jemalloc, whose new does not call malloc") {
  SKIP_WITHOUT_HOOKS();
  if (!Run({"true"}, {.environment = {"LD_PRELOAD=libjemalloc.so.2"}}).err.empty()) {
    SKIP_TEST("needs libjemalloc2");
  }
  const SubprocessOptions options{
      .environment = {"LD_PRELOAD=" + BuildPath("lib/libsonde_heap.so") + " libjemalloc.so.2"}};
  const Recorded alloc = Record("forms", "alloc", options, "memory_without_hooks");
  CheckForms(alloc, 10);
  CHECK(std::stod(alloc.outcome.err) >= 400 * kMegabyte);
  CheckForms(Record("forms", "heap", options, "memory_without_hooks"), 0);
}

TEST_CASE("a realloc replaces its block, and one that fails leaves it live") {
  SKIP_WITHOUT_HOOKS();
  const Recorded heap = Record("resize", "heap");
  CHECK(IsNear(MegabytesIn(heap, "Grow"), 10, 0.001));
  CHECK(IsNear(MegabytesIn(heap, "FailToGrow"), 10, 0.01));
  CHECK(IsNear(MegabytesIn(Record("resize", "alloc"), "Grow"), 55, 0.001));
}

TEST_CASE("frees by other threads are seen, and an ended thread's leak keeps its labels") {
  SKIP_WITHOUT_HOOKS();
  const Recorded heap = Record("threads", "heap");
  INFO(heap.Describe());
  CHECK(MegabytesIn(heap, "Swap") == 0);
  const Recorded acme = heap.Where([](auto stack) { return stack.labels["tenant"] == "acme"; });
  CHECK(IsNear(MegabytesIn(acme, "Leak"), 100));
}

TEST_CASE("over several windows the last snapshot counts, and allocations add up") {
  SKIP_WITHOUT_HOOKS();
  const SubprocessOptions options{.environment = {"SONDE_WINDOW=100ms"}};
  const Recorded heap = Record("windows", "heap", options);
  CHECK(IsNear(MegabytesIn(heap, "main"), 100));
  CHECK(heap.profile.quality.samples == SelfValue(heap.profile, "Leak", "samples"));
  const Recorded alloc = Record("windows", "alloc", options);
  CHECK(IsNear(MegabytesIn(alloc, "main"), 150));
  CHECK(alloc.PercentIn("main") == 100);
}

TEST_CASE("a later recording, or a forked child's, holds nothing of an earlier one") {
  SKIP_WITHOUT_HOOKS();
  for (const char* scenario : {"again", "fork"}) {
    const Recorded heap = Record(scenario, "heap");
    INFO(scenario << heap.Describe());
    CHECK(IsNear(MegabytesIn(heap, "Leak"), 100));
    CHECK(heap.PercentIn("Leak") == 100);
  }
}

TEST_CASE("memory recordings overlap each other and a CPU recording") {
  SKIP_WITHOUT_HOOKS();
  for (const std::string outer_kind : {"alloc", "heap", "cpu"}) {
    INFO(outer_kind);
    const TemporaryDirectory directory;
    const Recorded inner = Record(
        "leak", "heap",
        {.environment = {"SONDE_AUTOSTART=1", "SONDE_SAMPLER=signal", "SONDE_HZ=999",
                         "SONDE_KIND=" + outer_kind, "SONDE_OUTPUT=" + directory / "o.sonde"}});
    CHECK(IsNear(MegabytesIn(inner, "Leak"), 100));
    CHECK(inner.PercentIn("Leak") == 100);
    const Recorded outer = Recorded::FromBytes(Must(ReadFile(directory / "o.sonde")));
    INFO(outer.Describe());
    CHECK(outer.profile.value_types.front().name == outer_kind);
    if (outer_kind == "cpu") continue;
    CHECK(IsNear(MegabytesIn(outer, "Leak"), 100));
    CHECK(IsNear(MegabytesIn(outer, "LeakBefore"), 50, 0.001));
    CHECK((MegabytesIn(outer, "Churn") > 0) == (outer_kind == "alloc"));
  }
}

TEST_CASE("sonde record finds the leak of a command that was not linked with the hooks") {
  SKIP_WITHOUT_HOOKS();
  const TemporaryDirectory directory;
  const Recorded heap =
      RecordCommand({Workload("memory_without_hooks"), "leak", "alloc", directory / "m.sonde"},
                    {"--kind", "heap"});
  INFO(heap.Describe());
  CHECK(IsNear(MegabytesIn(heap, "Leak"), 100));
  CHECK(MegabytesIn(heap, "Churn") == 0);
}

TEST_CASE("merging a recording's windows adds sums and keeps the last snapshot") {
  for (const bool snapshot : {false, true}) {
    WindowMerger merger;
    for (const int64_t bytes : {700, 30, 5}) {
      ProfileBuilder builder({{"memory", "bytes", snapshot}});
      builder.AddStack(std::array{builder.InternFrame({.name = "f"})}, kNoLabels,
                       std::array{bytes});
      builder.quality() = {.samples = 1, .lost = 1};
      Must(merger.Add(std::move(builder).Finish()));
    }
    const Profile profile = std::move(merger).Finish();
    CHECK(profile.Total() == (snapshot ? 5 : 735));
    CHECK(profile.quality.samples == (snapshot ? 1 : 3));
    CHECK(profile.quality.lost == 3);
  }
}

TEST_CASE("top and pprof show memory in bytes") {
  SKIP_WITHOUT_HOOKS();
  const TemporaryDirectory directory;
  const std::string file = directory / "m.sonde";
  const std::string pprof = directory / "m.pb.gz";
  OutputOf({Workload("memory"), "resize", "heap", file});
  OutputOf({Program("sonde"), "convert", file, "-o", pprof});
  CHECK_THAT(OutputOf({Program("sonde"), "top", file}), Has("9.54 MiB"));
  CHECK_THAT(OutputOf({Program("sonde"), "top", "--json", file}), Has("\"bytes\""));
  if (!IsInstalled("go")) SKIP_TEST("needs go");
  CHECK_THAT(OutputOf({"go", "tool", "pprof", "-top", "-unit=MB", pprof}), Has("9.54MB"));
}

TEST_CASE("without the hooks a memory recording fails and names the remedy") {
  const TemporaryDirectory directory;
  const std::string file = directory / "m.sonde";
  const Subprocess sleeper({"sleep", "600"});
  const std::string pid = std::to_string(sleeper.pid());
  for (const char* kind : {"alloc", "heap"}) {
    for (const Arguments& command :
         {Arguments{Workload("memory_without_hooks"), "leak", kind, file},
          Arguments{Program("sonde"), "record", "--kind", kind, "--pid", pid, "-o", file}}) {
      const Outcome outcome = Run(command);
      CHECK(outcome.code == 1);
      CHECK_THAT(outcome.err, Has("libsonde_heap.so") && Has("LD_PRELOAD"));
    }
  }
}

TEST_CASE("hooks that another allocator hides are reported, not an empty profile") {
  SKIP_WITHOUT_HOOKS();
  const Outcome outcome = Run({Workload("memory"), "leak", "heap", "/dev/null"},
                              {.environment = {"LD_PRELOAD=libc.so.6"}});
  CHECK(outcome.code == 1);
  CHECK_THAT(outcome.err, Has("before the allocator"));
}

TEST_CASE("the hooks export only allocation functions and sonde's own") {
  std::istringstream symbols(
      OutputOf({"nm", "-DC", "--defined-only", "-j", BuildPath("lib/libsonde_heap.so")}));
  std::set<std::string> others;
  int operators = 0;
  for (std::string name; std::getline(symbols, name);) {
    if (name.starts_with("operator new") || name.starts_with("operator delete")) {
      ++operators;
    } else if (!name.starts_with("sonde_")) {
      others.insert(name);
    }
  }
  CHECK(operators == 20);
  CHECK(others == std::set<std::string>{"aligned_alloc", "calloc", "free", "malloc", "memalign",
                                        "posix_memalign", "pvalloc", "realloc", "reallocarray",
                                        "valloc"});
}

}  // namespace
}  // namespace sonde
