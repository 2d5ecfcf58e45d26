// A session's labels and its timeline.
#include "controller/query/outline.h"

#include "base/time_text.h"
#include "controller/query/aggregate.h"
#include "controller/sessions/file_import.h"
#include "profile/merge.h"
#include "profile/truncate.h"
#include "tests/controller/rig.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;
using Values = std::vector<std::pair<std::string, int64_t>>;
using Totals = std::vector<int64_t>;

Profile Live(int64_t bytes) {
  Profile profile = ProfileOf({{"f", bytes}}, {{"pid", "1"}});
  profile.value_types[0] = {"live", "bytes", true};
  return profile;
}

Values ValuesOf(const SessionLabels& labels, const std::string& key) {
  const auto found = std::ranges::find(labels.keys, key, &LabelKey::key);
  return found == labels.keys.end() ? Values() : found->values;
}

struct OutlineTest : Rig {
  // A window of 10 s from `start`.
  void Upload(const ScriptedAgent& agent, Duration start, const Profile& profile) {
    link::Chunk chunk = ChunkOf(session, sequence++, profile);
    chunk.start = BootTime(1h + start);
    chunk.end = chunk.start + 10s;
    agent.Upload(chunk);
  }

  static Query QueryOf(const ViewText& text) { return {Must(View::Parse(text))}; }

  SessionLabels LabelsOf(const ViewText& text = {}) {
    return Must(QueryLabels(*store, Find(session), QueryOf(text)));
  }

  // Also checks each bucket against a merge of its range, by the times that a client is given.
  Totals TotalsOf(const ViewText& text = {}) {
    Query query = QueryOf(text);
    timeline = Must(QueryTimeline(*store, Find(session), query));
    Totals totals;
    for (const Bucket& bucket : timeline.buckets) {
      if (!totals.empty()) REQUIRE(bucket.range.from == query.range.to);
      query.range = {Must(ParseTime(FormatTime(bucket.range.from), {})),
                     Must(ParseTime(FormatTime(bucket.range.to), {}))};
      const Profile merged = Must(QuerySession(*store, Find(session), query)).profile;
      REQUIRE(Must(ApplyView(merged, query.view)).Total() == bucket.total);
      totals.push_back(bucket.total);
    }
    return totals;
  }

  ScriptedAgent eu{*this, "a", {{"region", "eu"}}};
  ScriptedAgent us{*this, "b", {{"region", "us"}}};
  Session session = Start({.agents = "*", .duration = 1h});
  uint64_t sequence = 0;
  Timeline timeline;
};

TEST_CASE_METHOD(OutlineTest, "labels have their exact weights, heaviest first, even after a cut") {
  Upload(eu, 0s, ProfileOf({{"f", 1}}, {{"tenant", "acme"}}));
  Upload(eu, 10s, Truncate(ProfileOf({{"f", 20}, {"g", 300}}, {{"tenant", "zeta"}}), 2));
  Upload(us, 0s, ProfileOf({{"f", 4000}}));
  CHECK(ValuesOf(LabelsOf(), "tenant") == Values{{"zeta", 320}, {"acme", 1}});
  CHECK(ValuesOf(LabelsOf(), "region") == Values{{"us", 4000}, {"eu", 321}});
  CHECK(ValuesOf(LabelsOf({.where = "tenant=acme"}), "agent") == Values{{"a", 1}});
  const SessionLabels counted = LabelsOf({.value = "samples"});
  CHECK(ValuesOf(counted, "agent") == Values{{"a", 3}, {"b", 1}});
  CHECK((counted.default_value == "cpu" && counted.value.unit == "count" && !counted.complete));
  CHECK_THAT(MustFail(QueryLabels(*store, Find(session), QueryOf({.value = "cpi"}))),
             Has("no value \"cpi\""));
}

TEST_CASE_METHOD(OutlineTest, "a key's lightest values are counted, not listed") {
  ProfileMerger merger;
  for (int i = 1; i <= 130; ++i)
    Must(merger.Add(ProfileOf({{"f", i}}, {{"id", std::to_string(i)}})));
  Upload(eu, 0s, std::move(merger).Finish());
  const LabelKey id = LabelsOf().keys.at(1);
  CHECK((id.key == "id" && id.values.size() == 100 && id.omitted == 30));
  CHECK((id.values.front().first == "130" && id.values.back().first == "31"));
  CHECK_THAT(MustFail(QueryLabels(*store, Find(session), {.memory_limit = 1000})), Has("narrow"));
}

TEST_CASE_METHOD(OutlineTest, "a bucket's range selects just its windows, and a gap has none") {
  CHECK(TotalsOf().empty());
  Upload(eu, 0s, ProfileOf({{"f", 1}}));
  Upload(eu, 10s, ProfileOf({{"f", 20}}, {{"tenant", "acme"}}));
  Upload(eu, 30s, ProfileOf({{"f", 300}}));
  Upload(us, 7s + 333us, ProfileOf({{"f", 4000}}));
  CHECK(TotalsOf() == Totals{1, 4020, 0, 300});
  CHECK((timeline.buckets[1].windows == 2 && timeline.buckets[2].windows == 0));
  CHECK(TotalsOf({.where = "tenant=acme"}) == Totals{0, 20, 0, 0});
  CHECK(TotalsOf({.value = "samples"}) == Totals{1, 2, 0, 1});
}

TEST_CASE_METHOD(OutlineTest, "a long session has wider buckets, each with its last snapshot") {
  Upload(eu, 0s, Live(1));
  Upload(eu, 10s, Live(20));
  Upload(us, 0s, Live(300));
  Upload(eu, 3590s, Live(4000));
  const Totals totals = TotalsOf();
  REQUIRE(totals.size() == 180);
  CHECK((totals.front() == 320 && totals.back() == 4000 && timeline.value.snapshot));
  CHECK(ValuesOf(LabelsOf(), "agent") == Values{{"a", 4000}, {"b", 300}});
}

TEST_CASE_METHOD(OutlineTest, "an import has its labels, and is one bucket") {
  session = Must(ImportFile(*store, {.bytes = "main;f 7\n", .name = "x", .labels = {{"ci", "9"}}},
                            services.now()));
  CHECK(TotalsOf() == Totals{7});
  CHECK(timeline.notes.contains("an imported file counts as the instant of its import"));
  CHECK(ValuesOf(LabelsOf(), "ci") == Values{{"9", 7}});
}

}  // namespace
}  // namespace sonde
