#include <cmath>
#include <random>

#include "profile/check.h"
#include "profile/merge.h"
#include "profile/truncate.h"
#include "tests/profile/properties.h"

namespace sonde {
namespace {

Profile Counted(const std::map<std::string, int64_t>& counts) {
  Stacks stacks;
  for (const auto& [path, count] : counts) stacks.push_back({path, count * 1000, {}, count});
  return MakeProfile(stacks);
}

CheckReport Checked(const Profile& base, const Profile& next, const CheckOptions& options = {}) {
  return Check(Must(Compare(base, next, {})), options);
}

TEST_CASE("a diff gives both weights of each path, as they are or scaled to the new total") {
  const Comparison both =
      Must(Compare(Counted({{"m;f", 1}, {"m;g", 1}}), Counted({{"m;f", 4}}), {}));
  CHECK(Must(DiffFolded(DiffTree(both, DiffMode::kAbsolute, 0))) == "m;f 1000 4000\nm;g 1000 0\n");
  CHECK(Must(DiffFolded(DiffTree(both, DiffMode::kNormalized, 0))) ==
        "m;f 2000 4000\nm;g 2000 0\n");
  Profile bytes = Counted({{"f", 1}});
  bytes.value_types[0].unit = "bytes";
  CHECK_THAT(MustFail(Compare(bytes, Counted({{"f", 1}}), {})), Has("the units differ"));
}

TEST_CASE("two different cuts of the same windows diff to no change") {
  CheckProperty([] {
    const std::array windows = {MakeProfile(PickStacks()), MakeProfile(PickStacks())};
    const auto cut = [&] {
      ProfileMerger merger;
      for (const Profile& one : windows) Must(merger.Add(Truncate(one, Pick(1, 30), Pick(0, 5))));
      return std::move(merger).Finish();
    };
    View view;
    if (Pick(0, 2) == 0) view.call_site = {"a"};
    if (Pick(0, 2) == 0) view.by = {"tenant"};
    const Comparison both = Must(Compare(cut(), cut(), view));
    for (const DiffRow& row : DiffRows(both, DiffMode::kNormalized)) {
      RC_ASSERT(row.self_change == 0 && row.total_change == 0);
    }
    const Profile tree = DiffTree(both, DiffMode::kNormalized, Pick(0, 30));
    for (size_t i = 0; i < tree.stacks.size(); ++i) {
      RC_ASSERT(tree.ValuesOf(i)[kBase] == tree.ValuesOf(i)[kNew]);
    }
  });
}

TEST_CASE("check names the function that grew rather than its callers, as text in Markdown") {
  const Comparison both = Must(Compare(Counted({{"m;a;<f|>", 1000}, {"m;b", 19000}}),
                                       Counted({{"m;a;<f|>", 2000}, {"m;b", 18000}}), {}));
  const CheckReport report = Check(both, {});
  CHECK(report.regressions.size() == 1);
  CHECK_THAT(FormatCheck(both, {}, report, CheckFormat::kMarkdown),
             Has("| +5.00 pt | 5.00% | 10.00% | self | &#60;f&#124;&#62; |"));
}

TEST_CASE("only an absolute check catches a uniform slowdown, and moved offsets are no change") {
  Profile base = Counted({{"m;x.so+0x10", 10000}, {"m;b", 10000}});
  Profile next = Counted({{"m;x.so+0x20", 12000}, {"m;b", 12000}});
  base.functions.back().unnamed = next.functions.back().unnamed = true;
  CHECK(Checked(base, next).verdict == CheckVerdict::kPass);
  CHECK(Checked(base, next, {.absolute = true}).verdict == CheckVerdict::kRegression);
}

TEST_CASE("few, unknown, lost or unequal samples never pass") {
  const Profile enough = Counted({{"f", 10000}, {"g", 10000}});
  Profile unknown = enough;
  unknown.value_types[1].name = "calls";
  unknown.quality.samples = 0;
  Profile lossy = enough;
  lossy.quality.lost = 5000;
  for (const Profile& weak :
       {Counted({{"f", 50}, {"g", 50}}), unknown, lossy,
        MakeProfile({{"f", 1'000'000, {}, 20000}, {"g", 1'000'000, {}, 20}})}) {
    CHECK(Checked(enough, weak).verdict == CheckVerdict::kInconclusive);
  }
}

TEST_CASE("a change in the share of incomplete stacks cannot hide a caller's growth") {
  Profile broken = Counted({{"m;parse;f", 1000}, {"m;g", 17000}, {"[incomplete];f", 2000}});
  for (Function& function : broken.functions) {
    if (function.name == "[incomplete]") function.kind = FrameKind::kIncomplete;
  }
  const Profile whole = Counted({{"m;parse;f", 2800}, {"m;g", 17000}, {"m;f", 200}});
  CHECK(Checked(broken, whole).verdict == CheckVerdict::kInconclusive);
  CHECK(Checked(whole, broken).verdict == CheckVerdict::kInconclusive);
  CHECK(Checked(broken, broken).verdict == CheckVerdict::kPass);
}

TEST_CASE("check does not pass without functions, or where lost samples could matter") {
  CHECK(Checked(Counted({{"", 20000}}), Counted({{"", 20000}})).verdict ==
        CheckVerdict::kInconclusive);
  const Profile base = Counted({{"f", 20000}, {"g", 200000}});
  Profile lossy = base;
  lossy.quality.lost = 20000;
  CHECK(Checked(base, lossy, {.threshold = 20}).verdict == CheckVerdict::kPass);
  CHECK(Checked(base, lossy, {.threshold = 20, .absolute = true}).verdict ==
        CheckVerdict::kInconclusive);
  View view;
  view.call_site = {"f"};
  CHECK(Check(Must(Compare(base, lossy, view)), {.threshold = 20}).verdict ==
        CheckVerdict::kInconclusive);
}

TEST_CASE("weight that a filter may have lost to a cut does not show as a change of shares") {
  const Profile base = Counted({{"x;f", 600}, {"x;g", 400}, {"y;x;g", 300}, {"z;x;g", 200}});
  const Profile next = Counted({{"x;f", 60}, {"x;g", 40}, {"y;x;g", 30}, {"z;x;g", 20}});
  const Comparison both = Must(Compare(base, Truncate(next, 4), Must(View::Parse({.focus = "x"}))));
  REQUIRE(both.sides[kNew].missing == 50'000);
  for (const DiffRow& row : DiffRows(both, DiffMode::kNormalized)) {
    CHECK((row.self_change == 0 && row.total_change == 0));
  }
  CHECK(Must(DiffFolded(DiffTree(both, DiffMode::kNormalized, 0))).find("x;f 40000 60000") ==
        std::string::npos);
}

TEST_CASE("in simulation check raises few false alarms and catches 5% growing to 7%") {
  std::mt19937_64 random(7);
  // A random call tree with weights by Zipf's law, in which the last function has `share`.
  const auto draw = [&](Profile profile, int64_t samples, double share) {
    const size_t last = profile.stacks.size() - 1;
    double harmonic = 0;
    for (size_t i = 0; i < last; ++i) harmonic += 1.0 / (i + 1);
    double left = 1;
    for (size_t i = 0; i <= last; ++i) {
      const double chance = (1 - share) / harmonic / (i + 1);
      const int64_t count =
          i == last ? samples : std::binomial_distribution<int64_t>(samples, chance / left)(random);
      profile.values[2 * i] = 1000 * count;
      profile.values[2 * i + 1] = count;
      samples -= count;
      left -= chance;
    }
    return profile;
  };
  int pairs = 0;
  int alarms = 0;
  int caught = 0;
  for (const size_t functions : {200, 1500}) {
    Stacks stacks = {{"main", 1}};
    while (stacks.size() < functions) {
      stacks.push_back(
          {fmt::format("{};f{}", stacks[random() % stacks.size()].path, stacks.size()), 1});
    }
    const Profile shape = MakeProfile(stacks);
    for (int round = 0; round < 100; ++round) {
      for (const int64_t samples : {1000, 5000, 20000}) {
        const CheckReport same = Checked(draw(shape, samples, 0.05), draw(shape, samples, 0.05));
        ++pairs;
        alarms += same.verdict == CheckVerdict::kRegression ? 1 : 0;
        if (samples == 20000) CHECK(same.doubts.empty());
      }
      const CheckReport worse = Checked(draw(shape, 20000, 0.05), draw(shape, 20000, 0.07));
      caught += std::ranges::count(worse.regressions, fmt::format("f{}", functions - 1),
                                   &Regression::name);
    }
  }
  std::printf("%d false alarms in %d pairs; caught %d of 200\n", alarms, pairs, caught);
  CHECK(alarms * 100 < pairs);
  CHECK(caught >= 190);
}

}  // namespace
}  // namespace sonde
