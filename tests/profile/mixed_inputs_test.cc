// Recordings together with imported files, in merges and comparisons.
#include <algorithm>

#include "profile/builder.h"
#include "profile/check.h"
#include "profile/formats/format.h"
#include "profile/formats/pprof_kinds.h"
#include "profile/merge.h"
#include "profile/truncate.h"
#include "tests/profile/examples.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

// Each function has 10,000 samples of a nanosecond, beneath main.
Profile Recording(const std::vector<FrameDescription>& leaves) {
  ProfileBuilder builder;
  for (const FrameDescription& leaf : leaves) {
    builder.AddStack(std::array{builder.InternFrame({.name = "main"}), builder.InternFrame(leaf)},
                     kNoLabels, std::array<int64_t, 2>{10'000, 10'000});
  }
  builder.quality() = {.samplers = {"bpf"}, .samples = 10'000 * leaves.size()};
  return std::move(builder).Finish();
}

Profile Through(Format format, const Profile& profile) {
  return Must(
      ParseProfile(Must(Render(profile, {}, format)), {.folded_unit = FoldedUnit::kNanoseconds}));
}

Profile Sum(const std::vector<Profile>& profiles) {
  ProfileMerger merger;
  for (const Profile& profile : profiles) Must(merger.Add(profile));
  return std::move(merger).Finish();
}

std::vector<FrameKind> KindsOf(const Profile& profile, std::string_view name) {
  std::vector<FrameKind> kinds;
  for (const Function& function : profile.functions) {
    if (function.name == name) kinds.push_back(function.kind);
  }
  std::ranges::sort(kinds);
  return kinds;
}

CheckVerdict Verdict(const Profile& base, const Profile& next) {
  return Check(Must(Compare(base, next, {})), {}).verdict;
}

void CheckNoChange(const Profile& base, const Profile& next) {
  for (const DiffRow& row : DiffRows(Must(Compare(base, next, {})), DiffMode::kAbsolute)) {
    CHECK((row.self_change == 0 && row.total_change == 0));
  }
  CHECK(Verdict(base, next) != CheckVerdict::kRegression);
}

TEST_CASE("a recording and its own pprof export compare as no change") {
  const Profile recording =
      Recording({{.name = "read", .module = "/lib/libc.so"},
                 {.name = "read", .kind = FrameKind::kKernel, .module = "[kernel]"},
                 {.name = "nft_do_chain", .kind = FrameKind::kKernel, .module = "[nf_tables]"},
                 {.name = "from_folded_text", .kind = FrameKind::kKernel},
                 {.name = "__vdso_time", .module = "[vdso]"},
                 {.name = "[kernel]", .kind = FrameKind::kKernel, .unnamed = true},
                 {.name = "[gone.so]", .unnamed = true, .module = "/lib/gone.so"},
                 {.name = "libz.so+0x40", .unnamed = true, .module = "/lib/libz.so"},
                 {.name = "0x7f00", .unnamed = true},
                 {.name = "[other]"}});
  const Profile exported = Through(Format::kPprof, recording);
  CheckNoChange(recording, exported);
  CheckNoChange(exported, recording);
  CHECK(Verdict(recording, exported) == CheckVerdict::kPass);
  CHECK(exported.quality.unnamed == 40'000);
  CHECK(KindsOf(exported, "[other]") == std::vector{FrameKind::kUnknown});
}

TEST_CASE("the markers of a cut profile come back from pprof, and the cut shows as no change") {
  CHECK(KindsOf(Through(Format::kPprof, DetailedProfile()), "[incomplete]") ==
        std::vector{FrameKind::kIncomplete});
  const Profile cut = Truncate(Recording({{"a"}, {"b"}, {"c"}, {"d"}}), 3);
  const Profile exported = Through(Format::kSonde, Through(Format::kPprof, cut));
  CHECK(exported.TruncatedWeight() == 30'000);
  CheckNoChange(cut, exported);
  CheckNoChange(exported, cut);
}

TEST_CASE("lost samples come back from pprof, however often it is exported") {
  const Profile once = Through(Format::kPprof, DetailedProfile());
  CHECK(once.quality.lost == 2);
  CHECK(Through(Format::kPprof, Sum({once, once})).quality.lost == 4);
}

TEST_CASE("check cannot tell with folded text that may have been cut") {
  const auto read = [](const std::string& text) {
    return Must(ParseProfile(text, {.folded_unit = FoldedUnit::kSamples}));
  };
  const Profile whole = read("m;f 20000\nm;g 20000\n");
  const Profile cut = read("m;f 20000\nm;[other] 20000\n");
  CHECK(Verdict(whole, cut) == CheckVerdict::kInconclusive);
  CHECK(Verdict(cut, whole) == CheckVerdict::kInconclusive);
  CHECK(Verdict(cut, cut) == CheckVerdict::kInconclusive);
}

TEST_CASE("the kernel's mappings are told from those of a process") {
  for (const char* path : {"[kernel.kallsyms]_text", "[kernel.kallsyms]", "[xfs]", "vmlinux",
                           "/boot/vmlinux-6.1.0", "/lib/modules/6.1.0/xfs.ko.zst"}) {
    CHECK(pprof::IsKernelMapping(path));
  }
  for (const char* path : {"", "[vdso]", "[vsyscall]", "[anon:v8]", "/bin/kernel", "/a.ko/b"}) {
    CHECK(!pprof::IsKernelMapping(path));
  }
}

TEST_CASE("an imported function merges with the recorded user function of its name, in any order") {
  const Profile recording = Recording(
      {{.name = "work", .kind = FrameKind::kGo}, {.name = "read", .kind = FrameKind::kKernel}});
  const Profile script =
      Must(ParseProfile("app 1 1.0: 5 cpu-clock:\n\t10 work+0x1 (/app)\n\t20 read+0x1 (/app)\n\t30 "
                        "main+0x1 (/app)\n\n"));
  std::vector<size_t> order = {0, 1, 2, 3};
  const std::array inputs = {Truncate(recording, 2), Through(Format::kPprof, recording),
                             Through(Format::kFolded, recording), script};
  do {
    const Profile sum =
        Sum({inputs[order[0]], inputs[order[1]], inputs[order[2]], inputs[order[3]]});
    CHECK(KindsOf(sum, "work") == std::vector{FrameKind::kGo});
    CHECK(KindsOf(sum, "read") == std::vector{FrameKind::kUnknown, FrameKind::kKernel});
    CHECK(WeightOf(TopOf(sum), "work") == SelfAndTotal{30'005, 30'005});
    CHECK(WeightOf(TopOf(sum), "main").second == 60'005);
  } while (std::ranges::next_permutation(order).found);
}

TEST_CASE("only what a sampler recorded is said to have lost nothing") {
  const Profile recording = Recording({{"f"}});
  const Profile imported = Through(Format::kPprof, recording);
  CHECK_THAT(QualitySummary(Sum({recording, recording})), Has("none lost"));
  CHECK_THAT(QualitySummary(imported), Has("Recorded 10000 samples.\n"));
  CHECK_THAT(QualitySummary(Sum({recording, imported})), Has("20000 samples with bpf.\n"));
}

TEST_CASE("check cannot tell when only a part of a merge counts its samples") {
  const Profile recording = Recording({{"f"}, {"g"}, {"h"}, {"i"}});
  const Profile mixed = Sum({recording, Through(Format::kFolded, recording)});
  CHECK(Verdict(recording, Sum({recording, Through(Format::kPprof, recording)})) ==
        CheckVerdict::kPass);
  for (const Profile& next : {mixed, Sum({recording, mixed}), Through(Format::kSonde, mixed),
                              Through(Format::kPprof, mixed)}) {
    CHECK(Verdict(recording, next) == CheckVerdict::kInconclusive);
  }
}

}  // namespace
}  // namespace sonde
