#include <array>

#include "profile/builder.h"
#include "profile/merge.h"
#include "profile/truncate.h"
#include "tests/profile/examples.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

Profile OneStack(std::vector<ValueType> types, std::string_view name,
                 const std::vector<int64_t>& values) {
  ProfileBuilder builder(std::move(types));
  builder.AddStack(std::array{builder.InternFrame({.name = name})}, kNoLabels, values);
  return std::move(builder).Finish();
}

TEST_CASE("a function reached once from each of 50,000 callers tops a table cut to 1,000 nodes") {
  std::vector<ExampleStack> stacks;
  stacks.reserve(50'100);
  for (int i = 0; i < 50'000; ++i) stacks.push_back({fmt::format("caller{};hot", i), 1});
  for (int i = 0; i < 100; ++i) stacks.push_back({fmt::format("other{}", i), 100});
  const Profile cut = Truncate(MakeProfile(stacks), 1000);
  CHECK(CountNodes(cut) <= 1000);
  const Top top = TopOf(cut);
  CHECK(top.total == 60'000);
  CHECK(top.functions.at(0).name == "hot");
  CHECK(WeightOf(top, "hot") == SelfAndTotal(50'000, 50'000));
  // The callers are past the limit on functions, and each weighs 1.
  CHECK(cut.dropped.at(0).functions.size() == 16'384);
  CHECK_FALSE(top.exact);
  CHECK(top.uncertainty == 1);
}

TEST_CASE("recursion counts once in a function's total") {
  CHECK(WeightOf(TopOf(MakeProfile({{"f;g;f;h", 40}})), "f") == SelfAndTotal(0, 40));
}

TEST_CASE("profiles of different rates and column orders merge by physical value") {
  constexpr int64_t kTenSeconds = 10'000'000'000;
  ProfileMerger merger;
  Must(merger.Add(OneStack(CpuValueTypes(), "slow", {kTenSeconds, 190})));
  Must(merger.Add(
      OneStack({{"samples", "count"}, {"cpu", "nanoseconds"}}, "fast", {9970, kTenSeconds})));
  const Profile merged = std::move(merger).Finish();
  CHECK(Folded(merged) == "fast 10000000000\nslow 10000000000\n");
  CHECK(Folded(merged, {.value = "samples"}) == "fast 9970\nslow 190\n");
}

TEST_CASE("a refused merge names the cause and changes nothing") {
  ProfileMerger merger;
  Must(merger.Add(MakeProfile({{"f", 5}})));
  CHECK_THAT(MustFail(merger.Add(OneStack({{"cpu", "cycles"}}, "g", {1}))), Has("\"cycles\""));
  CHECK_THAT(
      MustFail(merger.Add(OneStack({{"alloc", "bytes"}, {"samples", "count"}}, "g", {1, 1}))),
      Has("\"alloc\""));
  CHECK_THAT(MustFail(merger.Add(MakeProfile({{"g", INT64_MAX - 4}}))), Has("does not fit"));
  const Profile merged = std::move(merger).Finish();
  CHECK(Folded(merged) == "f 5\n");
  CHECK(merged.value_types == CpuValueTypes());
  CHECK(merged.quality.samples == 1);
}

TEST_CASE("a value that only some inputs have is kept, with a note") {
  ProfileMerger merger;
  Must(merger.Add(Truncate(MakeProfile({{"f;g", 5}}), 1)));
  Must(merger.Add(OneStack({{"cpu", "nanoseconds"}, {"cycles", "count"}}, "g", {2, 9})));
  const Profile merged = std::move(merger).Finish();
  CHECK(WeightOf(TopOf(merged), "g") == SelfAndTotal(7, 7));
  CHECK(WeightOf(TopOf(merged, {.value = "cycles"}), "g") == SelfAndTotal(9, 9));
  CHECK_THAT(QualitySummary(merged),
             Has("only some of the merged profiles have the value \"cycles\""));
}

TEST_CASE("of a snapshot only the last window counts") {
  const std::vector<ValueType> types = {{"live", "bytes", true}, {"allocated", "bytes"}};
  ProfileMerger merger;
  Must(merger.Add(Truncate(OneStack(types, "f", {100, 100}), 1), {.superseded = true}));
  Must(merger.Add(OneStack(types, "f", {30, 50})));
  const Profile merged = std::move(merger).Finish();
  CHECK(Folded(merged) == "f 30\n");
  CHECK(Folded(merged, {.value = "allocated"}) == "f 150\n");
}

TEST_CASE("merging adds up quality records, spans the time ranges and joins builds by name") {
  Profile later = DetailedProfile();
  later.end += std::chrono::seconds(5);
  later.modules.at(1).build_id = "beef";
  later.quality.samplers = {"perf"};
  ProfileMerger merger;
  for (const Profile& part : {DetailedProfile(), Profile(), later}) Must(merger.Add(part));
  const Profile merged = std::move(merger).Finish();
  CHECK(merged.end - merged.start == std::chrono::seconds(15));
  CHECK(WeightOf(TopOf(merged, {.value = "samples"}), "serve") == SelfAndTotal(0, 170));
  CHECK(
      QualityJson(merged.quality) ==
      R"({"samplers": ["bpf", "perf"], "samples": 200, "lost": 4, "incomplete": {"no_rule": 10}, )"
      R"("in_kernel": 180, "unnamed": 10, "labels_clipped": 6, "labels_unreadable": 8, )"
      R"("truncated": 0, "missed_cpu": 14000, "notes": ["a note"]})");
}

TEST_CASE("a real function called other, with or without brackets, stays a function") {
  const Profile cut =
      Truncate(MakeProfile({{"[other];x", 9}, {"other", 8}, {"a", 2}, {"b", 1}}), 4);
  CHECK(Folded(cut) == "[other] 3\n[other];x 9\nother 8\n");
  CHECK(cut.quality.truncated == 3);
  const Top top = TopOf(cut);
  CHECK(top.exact);
  CHECK(WeightOf(top, "[other]") == SelfAndTotal(0, 9));
}

TEST_CASE("a label filter on a cut gives bounds and shows the weight that has no function") {
  const Profile cut = Truncate(
      MakeProfile({{"m;a", 9, {{"t", "1"}}}, {"m;b", 2, {{"t", "1"}}}, {"m;c", 1, {{"t", "2"}}}}),
      3);
  const Top top = TopOf(cut, {.where = "t=1"});
  CHECK(top.total == 11);
  CHECK_FALSE(top.exact);
  CHECK(WeightOf(top, "[other]") == SelfAndTotal(2, 2));
  CHECK_THAT(TopText(top), Has("lower bounds"));
}

TEST_CASE("a call site applies before the cut, so the budget is spent there") {
  const Profile profile = MakeProfile(
      {{"m;big;x", 90}, {"m;big;y", 80}, {"m;small;p", 2}, {"m;small;q", 1}, {"small", 5}});
  CHECK(Folded(profile, {.call_site = "m;small", .max_nodes = "4"}) ==
        "m;small;p 2\nm;small;q 1\n");
  CHECK(Folded(DetailedProfile(), {.call_site = "main;serve;vfs_read_[k]", .value = "samples"}) ==
        "main;serve;vfs_read_[k] 25\n");
  CHECK(Must(ParseCallSite(R"(a\;b;c\d)")) == CallSite{"a;b", R"(c\d)"});
}

TEST_CASE("a call site that a cut may have dropped gets a note, and one that is whole gets none") {
  const Profile cut = Truncate(MakeProfile({{"m;big", 90}, {"m;p", 2}, {"m;q", 1}}), 3);
  const auto summary = [&](const std::string& call_site) {
    return QualitySummary(Must(ApplyView(cut, Must(View::Parse({.call_site = call_site})))));
  };
  CHECK_THAT(summary("m;p"), Has("cut above the call site"));
  CHECK_THAT(summary("m"), !Has("cut above"));
  CHECK_THAT(summary("elsewhere"), !Has("cut above"));
}

TEST_CASE("a malformed view is refused with its cause") {
  CHECK_THAT(MustFail(View::Parse({.call_site = "a;;b"})), Has("invalid call site"));
  CHECK_THAT(MustFail(View::Parse({.by = "a,"})), Has("cannot group by"));
  CHECK_THAT(MustFail(View::Parse({.max_nodes = "0"})), Has("from 1"));
  CHECK_THAT(MustFail(View::Parse({.max_nodes = "-1"})), Has("from 1"));
  CHECK_THAT(MustFail(ApplyView(Profile(), {.value = "heap"})), Has("it has \"cpu\", \"samples\""));
}

}  // namespace
}  // namespace sonde
