// Totals that profilers commonly get wrong, through the CLI: of a file, and of its import.
#include <array>
#include <boost/json/parse.hpp>

#include "profile/builder.h"
#include "profile/formats/format.h"
#include "tests/e2e/fleet.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using SelfAndTotal = std::pair<int64_t, int64_t>;

SelfAndTotal WeightIn(const boost::json::value& top, std::string_view name) {
  for (const auto& function : top.at("functions").as_array()) {
    if (TextAt(function, "/name") == name)
      return {IntegerAt(function, "/self"), IntegerAt(function, "/total")};
  }
  return {};
}

struct Totals : Fleet {
  // The path of the result.
  std::string Convert(Arguments arguments) const {
    std::string path = directory() / "converted.sonde";
    arguments.insert(arguments.begin(), {Program("sonde"), "convert", "-o", path});
    OutputOf(arguments);
    return path;
  }

  std::vector<boost::json::value> TopsOfFileAndImport(const std::string& path) const {
    const std::string id = OutputOf({Program("sonde"), "import", path}, CliOptions());
    return {boost::json::parse(OutputOf({Program("sonde"), "top", path, "--json"})),
            Get("/sessions/" + id.substr(0, id.find('\n')) + "/top")};
  }

  std::string WriteSonde(const std::string& function, std::vector<ValueType> types,
                         std::array<int64_t, 2> values, size_t shown) const {
    ProfileBuilder builder(std::move(types));
    builder.AddStack(std::array{builder.InternFrame({.name = function})}, kNoLabels, values);
    Profile profile = std::move(builder).Finish();
    profile.default_value = shown;
    return directory().Write(function + ".sonde", Must(Render(profile, {}, Format::kSonde)));
  }
};

TEST_CASE_METHOD(Totals,
                 "a function under 50,000 callers tops the table of a file cut to 1,000 nodes") {
  std::string text;
  for (int i = 0; i < 50'000; ++i) text += fmt::format("caller{};hot 1\n", i);
  for (int i = 0; i < 100; ++i) text += fmt::format("other{} 100\n", i);
  const std::string cut = Convert({directory().Write("wide", text), "--max-nodes", "1000"});
  for (const auto& top : TopsOfFileAndImport(cut)) {
    CHECK(IntegerAt(top, "/total") == 60'000);
    CHECK(TextAt(top, "/functions/0/name") == "hot");
    CHECK(WeightIn(top, "hot") == SelfAndTotal(50'000, 50'000));
  }
}

TEST_CASE_METHOD(Totals, "a recursive function of a file counts once") {
  for (const auto& top : TopsOfFileAndImport(directory().Write("recursive", "f;g;f;h 40\n"))) {
    CHECK(WeightIn(top, "f") == SelfAndTotal(0, 40));
    CHECK(WeightIn(top, "h") == SelfAndTotal(40, 40));
  }
}

TEST_CASE_METHOD(Totals, "files of 19 and 997 Hz add up by time, and other units are refused") {
  constexpr int64_t kTenSeconds = 10'000'000'000;
  const ValueType samples = {"samples", "count"};
  const ValueType cpu = {"cpu", "nanoseconds"};
  const std::string slow = WriteSonde("slow", {cpu, samples}, {kTenSeconds, 190}, 0);
  const std::string fast = WriteSonde("fast", {samples, cpu}, {9970, kTenSeconds}, 1);
  for (const Arguments& files : {Arguments{slow, fast}, Arguments{fast, slow}}) {
    for (const auto& top : TopsOfFileAndImport(Convert(files))) {
      CHECK(IntegerAt(top, "/total") == 2 * kTenSeconds);
      CHECK(WeightIn(top, "slow").first == kTenSeconds);
      CHECK(WeightIn(top, "fast").first == kTenSeconds);
    }
  }
  const Outcome refused =
      Sonde({"top", slow, WriteSonde("odd", {{"cpu", "cycles"}, samples}, {5, 1}, 0)});
  CHECK(refused.code == 1);
  CHECK(refused.out.empty());
  CHECK_THAT(refused.err, Has("odd.sonde") && Has("cycles") && Has("nanoseconds"));
}

TEST_CASE_METHOD(Totals,
                 "a file's functions called other and [other] stay functions through a cut") {
  const std::string path = directory().Write("others", "[other];x 9\nother 8\na 2\nb 1\n");
  for (const auto& top : TopsOfFileAndImport(Convert({path, "--max-nodes", "4"}))) {
    CHECK(WeightIn(top, "[other]") == SelfAndTotal(0, 9));
    CHECK(WeightIn(top, "other") == SelfAndTotal(8, 8));
    CHECK(IntegerAt(top, "/quality/truncated") == 3);
    CHECK(FlagAt(top, "/exact"));
  }
}

}  // namespace
}  // namespace sonde
