#include "profile/labels.h"

#include <array>

#include "base/text.h"
#include "profile/builder.h"
#include "profile/selector.h"
#include "tests/profile/examples.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

SanitizedLabels Sanitize(const std::vector<std::pair<std::string, std::string>>& labels) {
  return SanitizeProgramLabels(std::vector<RawLabel>(labels.begin(), labels.end()));
}

bool Matches(std::string_view selector, const Labels& labels) {
  return Must(Selector::Parse(selector)).Matches(labels);
}

Profile WindowOf(int samples, const std::function<Labels(int)>& labels_of) {
  ProfileBuilder builder(CpuValueTypes(), kMaxLabelSetsPerWindow);
  const std::array stack = {builder.InternFrame({.name = "f"})};
  for (int i = 0; i < samples; ++i) {
    builder.AddStack(stack, builder.InternLabels(labels_of(i)), std::array<int64_t, 2>{1, 1});
  }
  return std::move(builder).Finish();
}

TEST_CASE("labels within the limits pass unchanged, except for built-in keys") {
  const std::string key(64, 'k');
  const std::string value(255, 'v');
  const SanitizedLabels result = Sanitize({{key, value}, {"pid", "mine"}, {"app.pid", "also"}});
  CHECK_FALSE(result.clipped);
  CHECK(result.labels == Labels{{key, value}, {"app.pid", "also"}, {"app.pid~2", "mine"}});
}

TEST_CASE("long keys with a shared prefix stay apart") {
  const std::string prefix(70, 'k');
  const SanitizedLabels result =
      Sanitize({{prefix + "a", "1"}, {prefix + "b", "2"}, {prefix, "3"}, {prefix, "4"}});
  CHECK(result.clipped);
  REQUIRE(result.labels.size() == 4);
  for (const auto& [key, value] : result.labels) CHECK(key.size() == 64);
  // A key has the same name whatever is beside it.
  CHECK(result.labels.at(Sanitize({{prefix + "b", ""}}).labels.begin()->first) == "2");
}

TEST_CASE("values are clipped at a character boundary and made valid") {
  const SanitizedLabels result = Sanitize({{"a", std::string(254, 'x') + "é"}, {"b", "\xff"}});
  CHECK(result.clipped);
  CHECK(result.labels == Labels{{"a", std::string(254, 'x')}, {"b", "\xef\xbf\xbd"}});
}

TEST_CASE("a sample keeps 32 labels") {
  std::vector<std::pair<std::string, std::string>> labels(33);
  for (size_t i = 0; i < labels.size(); ++i) labels[i].first = std::to_string(i);
  CHECK(Sanitize(labels).labels.size() == 32);
  CHECK(Sanitize(labels).clipped);
  labels.pop_back();
  CHECK_FALSE(Sanitize(labels).clipped);
}

TEST_CASE("an agent's labels displace a program's but not the built-in ones") {
  CHECK(WithExtraLabels({{"zone", "1"}, {"app.zone", "2"}, {"pid", "7"}},
                        {{"zone", "eu"}, {"pid", "x"}}) == Labels{{"zone", "eu"},
                                                                  {"app.zone", "2"},
                                                                  {"app.app.zone", "1"},
                                                                  {"pid", "7"},
                                                                  {"agent.pid", "x"}});
}

TEST_CASE("past 10,000 label sets the most varied key folds and the others stay exact") {
  const auto labels = [](int i) {
    return Labels{{"request", std::to_string(i)}, {"tenant", i % 4 == 0 ? "zeta" : "acme"}};
  };
  CHECK(WindowOf(10'000, labels).quality.notes.empty());
  const Profile profile = WindowOf(12'000, labels);
  CHECK(Folded(profile, {.by = "tenant,request"}) ==
        "tenant=acme;request=[overflow];f 9000\ntenant=zeta;request=[overflow];f 3000\n");
  CHECK(profile.stacks.size() == 2);
  CHECK_THAT(QualitySummary(profile), Has("the values of \"request\" became [overflow]"));
}

TEST_CASE("a program that varies its keys cannot pass the limit or fold the built-in labels") {
  const Profile profile = WindowOf(12'000, [](int i) {
    return Labels{{"id" + std::to_string(i), "x"}, {"pid", std::to_string(i % 2)}};
  });
  CHECK(profile.label_sets.size() == 3);
  CHECK(Folded(profile, {.by = "pid"}) == "pid=0;f 6000\npid=1;f 6000\n");
}

TEST_CASE("a selector holds when all of its conditions do") {
  const Labels labels = {{"zone", "eu-1"}, {"odd key", "a,\"b\""}, {"sum", "a=b"}};
  for (const char* yes : {"*", "zone=eu-1", " zone = eu-1 , sum!=x ", "zone=~eu-\\d",
                          "none=", "none=\"\"", "none!=x", "none=~.*", "sum=a=b",
                          R"("odd key"="a,\"b\"")", R"(zone=~"[a-z]{1,2}-\d")", "zone!~us.*"}) {
    INFO(yes);
    CHECK(Matches(yes, labels));
  }
  for (const char* no : {"zone=eu", "zone=~eu", "zone=~u-1", "zone=~eu|x", "zone=eu-1,sum=x",
                         "none!=", "none=~.+", "zone=*", "zone=EU-1"}) {
    INFO(no);
    CHECK_FALSE(Matches(no, labels));
  }
}

TEST_CASE("a malformed selector is refused with its cause") {
  const auto error = [](const std::string& text) { return MustFail(Selector::Parse(text)); };
  CHECK_THAT(error(" "), Has("empty"));
  CHECK_THAT(error("zone"), Has("expected =, !=, =~ or !~ after \"zone\""));
  CHECK_THAT(error("a=b,"), Has("a key is missing"));
  CHECK_THAT(error("a==b"), Has("instead of =="));
  CHECK_THAT(error("a=\"b"), Has("not closed"));
  CHECK_THAT(error("a=\"b\"c"), Has("expected a comma"));
  CHECK_THAT(error("a=~("), Has("not a valid regex"));
  CHECK_THAT(error("a=~x{1,2}"), Has("double quotes"));
  CHECK_THAT(error("a=" + std::string(70'000, 'x')), Has("longer than"));
}

}  // namespace
}  // namespace sonde
