#include <cmath>
#include <map>
#include <sstream>

#include "tests/recording/phases.h"
#include "tests/support/for_each_go.h"

namespace sonde {
namespace {

using Names = std::vector<std::string>;

// Nearly every sample in `function` came there through `callers` and has the phase's label.
void CheckCallers(const Recorded& recorded, const std::string& phase, const std::string& function,
                  Names callers) {
  const Recorded part = Within(InPhase(recorded, phase), function);
  INFO(phase << " in " << function << "\n" << part.Describe());
  callers.insert(callers.begin(), "runtime.goexit");
  callers.push_back(function);
  REQUIRE_FALSE(part.stacks.empty());
  CHECK(part.Percent([&](const RecordedStack& stack) { return stack.Passes(callers); }) >= 95);
}

void CheckRuntimePhases(const std::string& program) {
  const Recorded recorded =
      RecordPhases(program, {"systemstack=100", "morestack=150", "gc=150", "vdso=100", "signal=250",
                             "preempt=100", "exec=50"});
  INFO(recorded.Describe());
  CHECK(recorded.PercentComplete() >= 99);
  CheckCallers(recorded, "spin", "main.spin", {"main.main", "runtime/pprof.Do", "main.repeat"});
  CheckCallers(recorded, "systemstack", "runtime.callers.func1",
               {"main.walkOwnStack", "runtime.Callers", "runtime.systemstack"});
  CheckCallers(recorded, "morestack", "runtime.copystack",
               {"main.growStack", "main.descend", "runtime.morestack", "runtime.newstack"});
  CheckCallers(recorded, "gc", "runtime.mallocgc", {"main.main", "main.makeGarbage"});
  CheckCallers(recorded, "vdso", "time.now", {"main.main", "main.readClock", "time.Now"});
  CheckCallers(recorded, "signal", "runtime.sigtrampgo", {"main.main", "runtime.sigtramp"});
  CheckCallers(recorded, "preempt", "main.spinUntil", {});
  CheckCallers(recorded, "exec", "syscall.forkExec", {"main.main", "main.startChild"});

  const Recorded marking = Within(recorded, "runtime.gcDrain");
  CHECK(marking.Percent([](const RecordedStack& stack) {
    return stack.Passes({"runtime.goexit", "runtime.gcBgMarkWorker", "runtime.systemstack"});
  }) >= 95);
}

void CheckCgoPhases(const std::string& program, bool has_symbols) {
  const Recorded recorded =
      RecordPhases(program, {"cgo=100", "callback=100", "crossings=200", "thread=100"});
  INFO(recorded.Describe());
  CHECK(recorded.PercentComplete() >= 99);
  CheckCallers(recorded, "cgo", has_symbols ? "spin_in_c" : "runtime.asmcgocall",
               {"main.main", "main.callC", "runtime.cgocall"});
  CheckCallers(recorded, "callback", "main.spin",
               {"main.main", "main.callThroughC", "runtime.cgocallback", "main.calledFromC"});
  CheckCallers(recorded, "crossings", "runtime.cgocall", {"main.main", "main.crossOften"});
  CHECK(InPhase(recorded, "crossings").PercentIn("main.main") >= 95);

  // A thread that C started has no Go caller, and so no labels.
  const Recorded foreign = Within(InPhase(recorded, ""), "main.calledFromC");
  CHECK(foreign.Percent([](const RecordedStack& stack) {
    return stack.IsComplete() && !stack.Has("main.main");
  }) >= 95);
}

void CheckBuild(const Arguments& flags, bool cgo, bool has_symbols = false) {
  SKIP_WITHOUT_BPF();
  ForEachGo([&](const GoToolchain& go, int) {
    const std::string program = go.Build("phases.go", flags, cgo);
    CheckRuntimePhases(program);
    if (cgo) CheckCgoPhases(program, has_symbols);
  });
}

TEST_CASE("A plain Go program keeps its callers and labels inside the runtime") {
  CheckBuild({}, false);
}

TEST_CASE("A stripped Go program keeps its callers and labels inside the runtime") {
  CheckBuild({"-ldflags=-s -w"}, false);
}

TEST_CASE("A position-independent Go program keeps its callers and labels inside the runtime") {
  CheckBuild({"-buildmode=pie"}, false);
}

TEST_CASE("A cgo program keeps its callers and labels in C and in callbacks") {
  CheckBuild({}, true, true);
}

TEST_CASE("A stripped, externally linked PIE keeps its callers and labels in C and in callbacks") {
  CheckBuild({"-buildmode=pie", "-ldflags=-s -w -linkmode=external"}, true);
}

TEST_CASE("The C library keeps its Go callers in a program that Go's own linker made") {
  SKIP_WITHOUT_BPF();
  ForEachGo([](const GoToolchain& go, int) {
    const Recorded recorded =
        RecordCommand({go.Build("user_lookups.go", {"-ldflags=-s -w"}, true)});
    const Recorded part = Within(recorded, "getgrgid_r");
    INFO(part.Describe());
    CHECK(part.Percent([](const RecordedStack& stack) {
      return stack.Passes(
          {"main.main", "os/user.LookupGroupId", "runtime.asmcgocall", "getgrgid_r"});
    }) >= 90);
  });
}

// Reads `go tool pprof -traces`: after each rule come labels, then a count and frames, leaf first.
Recorded ReadPprof(const GoToolchain& go, const std::string& path) {
  std::istringstream lines(
      go.Run({"tool", "pprof", "-traces", "-symbolize=none", "-sample_index=samples", path}));
  Recorded recorded;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("-----")) recorded.stacks.emplace_back();
    if (line.starts_with("-----") || recorded.stacks.empty()) continue;
    RecordedStack& stack = recorded.stacks.back();
    std::istringstream words(line);
    std::string word;
    words >> word;
    if (word == "phase:") {
      words >> stack.labels["phase"];
      continue;
    }
    if (stack.frames.empty()) {
      stack.weight = std::stoll(word);
      words >> word;
    }
    stack.frames.insert(stack.frames.begin(), word);
  }
  std::erase_if(recorded.stacks, [](const RecordedStack& stack) { return stack.frames.empty(); });
  return recorded;
}

// Percentages by the phase's label, and by the path through the program's own functions. The
// compiler's closures and wrappers are left out, because runtime/pprof hides some of them.
std::map<std::string, double> Shares(const Recorded& recorded) {
  const auto total = static_cast<double>(recorded.Weight([](const auto&) { return true; }));
  std::map<std::string, double> shares;
  for (const RecordedStack& stack : recorded.stacks) {
    std::string path;
    std::string_view previous;
    for (const std::string& frame : stack.frames) {
      const bool is_own = frame.starts_with("main.") && frame.rfind('.') == 4 && frame[5] != '_';
      if (is_own && frame != std::exchange(previous, frame)) path += frame + ";";
    }
    const double share = 100 * static_cast<double>(stack.weight) / total;
    shares["path " + path] += share;
    shares[fmt::format("phase {}", LabelValue(stack.labels, "phase"))] += share;
  }
  return shares;
}

TEST_CASE("Go call paths and label totals agree with runtime/pprof on the same run") {
  SKIP_WITHOUT_BPF();
  const auto reader = GoToolchain::System();  // Newer releases would first have to build pprof.
  if (!reader) SKIP_TEST("needs go");
  ForEachGo([&](const GoToolchain& go, int release) {
    if (release < 18)
      SKIP_TEST("needs Go 1.18: older profilers lose labels and favour some threads");
    const TemporaryDirectory directory;
    const Recorded recorded =
        RecordPhases(go.Build("phases.go", {}, true),
                     {"spin=2100", "systemstack=1800", "morestack=1500", "vdso=1200", "cgo=1200",
                      "callback=1200"},
                     {.environment = {"CPU_PROFILE=" + directory / "cpu.pb.gz"}});
    const Recorded own = ReadPprof(*reader, directory / "cpu.pb.gz");
    INFO(recorded.Describe() << "runtime/pprof:\n" << own.Describe());
    std::map<std::string, double> differences = Shares(recorded);
    for (const auto& [key, share] : Shares(own)) differences[key] -= share;
    CHECK(differences.size() >= 12);
    // runtime/pprof takes 900 samples, and each phase has at least 13% of them.
    for (const auto& [key, difference] : differences) {
      INFO(key);
      CHECK(std::abs(difference) <= 6);
    }
  });
}

TEST_CASE("Go's own tools have complete stacks") {
  SKIP_WITHOUT_BPF();
  ForEachGo([](const GoToolchain& go, int) {
    const std::string script = R"sh("$0" build -a unicode math/bits container/list &&
        cd "$("$0" env GOROOT)" && bin/gofmt -l src/net src/reflect src/encoding)sh";
    const Recorded recorded = RecordCommand({"sh", "-c", script, go.command()}, {"--hz", "1999"},
                                            {.environment = GoToolchain::Environment()});
    INFO(recorded.Describe());
    CHECK(recorded.PercentComplete() >= 99.5);
    CHECK(recorded.PercentIn("main.main") > 0);
  });
}

}  // namespace
}  // namespace sonde
