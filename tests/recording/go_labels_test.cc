#include <sched.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/file.h"
#include "tests/recording/phases.h"
#include "tests/support/for_each_go.h"

namespace sonde {
namespace {

// The different sets of the program's labels on the samples that spin in `phase`, less that label.
std::set<Labels> LabelSets(const Recorded& recorded, const std::string& phase) {
  std::set<Labels> sets;
  Recorded spinning = Within(InPhase(recorded, phase), "main.spin");
  for (RecordedStack& stack : spinning.stacks) {
    std::erase_if(stack.labels, [](const auto& label) {
      return IsBuiltInLabel(label.first) || label.first == "phase";
    });
    sets.insert(stack.labels);
  }
  return sets;
}

std::string Repeated(const std::string& text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

// A copy of the workload in which each text is changed into another that is as long.
std::string Patched(const GoToolchain& go, const TemporaryDirectory& directory,
                    const std::vector<std::pair<std::string, std::string>>& changes) {
  std::string bytes = Must(ReadFile(go.Build("phases.go", {"-ldflags=-s -w"})));
  for (const auto& [from, to] : changes) {
    REQUIRE(bytes.find(from) != std::string::npos);
    for (size_t at = bytes.find(from); at != std::string::npos; at = bytes.find(from, at + 1)) {
      bytes.replace(at, to.size(), to);
    }
  }
  std::string path = directory.Write("phases", bytes);
  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  return path;
}

void CheckReportedAsUnavailable(const Recorded& recorded) {
  const Quality& quality = recorded.profile.quality;
  CHECK(InPhase(recorded, "spin").stacks.empty());
  CHECK(quality.labels_unreadable >= quality.samples * 9 / 10);
  CHECK(std::ranges::any_of(quality.notes, [](const std::string& note) {
    return note.find("phases are unavailable") != std::string::npos;
  }));
}

TEST_CASE("A short Go label after a long one on the same CPU has no leftover bytes") {
  SKIP_WITHOUT_BPF();
  ForEachGo([](const GoToolchain& go, int) {
    const Recorded recorded = RecordCommand({"taskset", "-c", std::to_string(sched_getcpu()),
                                             go.Build("phases.go"), "spin=100", "alternate=200"});
    INFO(recorded.Describe());
    CHECK(LabelSets(Within(recorded, "main.underLong"), "alternate") ==
          std::set{Labels{{"value", Repeated("long", 50)}}});
    CHECK(LabelSets(Within(recorded, "main.underShort"), "alternate") ==
          std::set{Labels{{"value", "s"}}});
  });
}

TEST_CASE("Twenty Go labels are all present") {
  SKIP_WITHOUT_BPF();
  ForEachGo([](const GoToolchain& go, int) {
    const Recorded recorded = RecordPhases(go.Build("phases.go"), {"many=200"});
    INFO(recorded.Describe());
    Labels expected;
    for (int i = 0; i < 20; ++i) expected[fmt::format("key{}", i)] = fmt::format("value{}", i);
    CHECK(LabelSets(recorded, "many") == std::set{expected});
    CHECK(InPhase(Within(recorded, "main.underShort"), "").stacks.empty());
    CHECK(recorded.profile.quality.labels_clipped == 0);
  });
}

TEST_CASE("Long Go label keys stay apart, and a long value is clipped between characters") {
  SKIP_WITHOUT_BPF();
  ForEachGo([](const GoToolchain& go, int) {
    const Recorded recorded = RecordPhases(go.Build("phases.go"), {"long=200"});
    INFO(recorded.Describe());
    const std::set<Labels> sets = LabelSets(recorded, "long");
    REQUIRE(sets.size() == 1);
    std::set<std::string> values;
    for (const auto& [key, value] : *sets.begin()) {
      CHECK((key == "text" || key.starts_with(std::string(40, 'k'))));
      CHECK(key.size() <= 64);
      values.insert(value);
    }
    // 85 characters of three bytes and the x would be one byte too many.
    CHECK(values == std::set<std::string>{"first", "second", "x" + Repeated("語", 84)});
    CHECK(recorded.profile.quality.labels_clipped >= recorded.profile.quality.samples / 2);
  });
}

TEST_CASE("A Go release newer than any known has stacks, and labels if it describes them") {
  SKIP_WITHOUT_BPF();
  ForEachGo([](const GoToolchain& go, int release) {
    const TemporaryDirectory directory;
    const Recorded recorded = RecordPhases(
        Patched(go, directory, {{fmt::format("go1.{}", release), "go1.99"}}), {"systemstack=200"});
    INFO(recorded.Describe());
    CHECK(Within(recorded, "runtime.callers.func1").PercentIn("main.walkOwnStack") >= 95);
    if (release < 24) {
      CheckReportedAsUnavailable(recorded);  // Maps have changed since, so nothing is assumed.
    } else {
      CHECK(InPhase(Within(recorded, "main.walkOwnStack"), "systemstack").stacks.size() ==
            Within(recorded, "main.walkOwnStack").stacks.size());
    }
  });
}

TEST_CASE("Go labels in an unknown format are reported as unavailable") {
  SKIP_WITHOUT_BPF();
  ForEachGo([](const GoToolchain& go, int release) {
    const TemporaryDirectory directory;
    const Recorded recorded = RecordPhases(
        Patched(go, directory,
                {{fmt::format("go1.{}", release), "go1.99"}, {"labelMap", "labelXXX"}}),
        {"systemstack=200"});
    INFO(recorded.Describe());
    CHECK(Within(recorded, "runtime.callers.func1").PercentIn("main.walkOwnStack") >= 95);
    CheckReportedAsUnavailable(recorded);
  });
}

}  // namespace
}  // namespace sonde
