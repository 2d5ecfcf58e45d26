#include <array>
#include <sstream>

#include "base/text.h"
#include "profile/builder.h"
#include "profile/formats/format.h"
#include "tests/profile/examples.h"
#include "tests/support/files.h"
#include "tests/support/go_toolchain.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

// What `go tool pprof` prints for the profile, with each run of spaces as one.
std::string Pprof(const GoToolchain& go, const Profile& profile, const Arguments& flags) {
  const TemporaryDirectory folder;
  Arguments arguments = {"tool", "pprof"};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  arguments.push_back(folder.Write("p.pb.gz", Must(Render(profile, {}, Format::kPprof))));
  std::string text = go.Run(arguments);
  text.erase(
      std::unique(text.begin(), text.end(), [](char a, char b) { return a == ' ' && b == ' '; }),
      text.end());
  return text;
}

TEST_CASE("folded text marks kernel frames, escapes separators and puts groups first") {
  ProfileBuilder builder;
  const std::array stack = {builder.IncompleteFrame(), builder.InternFrame({.name = "a;b\r\nc d"}),
                            builder.InternFrame({.name = "read", .kind = FrameKind::kKernel})};
  builder.AddStack(stack, builder.InternLabels({{"t", "x;\ny"}}), std::array<int64_t, 2>{20, 2});
  builder.AddStack(stack, kNoLabels, std::array<int64_t, 2>{10, 1});
  builder.AddStack({}, kNoLabels, std::array<int64_t, 2>{5, 1});
  const Profile profile = std::move(builder).Finish();
  CHECK(Folded(profile) == "[incomplete];a:b c d;read_[k] 30\n[no stack] 5\n");
  CHECK(Folded(profile, {.by = "t", .value = "samples"}) ==
        "t=;[incomplete];a:b c d;read_[k] 1\nt=;[no stack] 1\n"
        "t=x: y;[incomplete];a:b c d;read_[k] 2\n");
}

TEST_CASE("formats go by name or extension, and html is left to sonde convert") {
  CHECK(Must(FormatByExtension("a.b/cpu.pb.gz")) == Format::kPprof);
  CHECK(Must(FormatByExtension("CPU.PPROF")) == Format::kPprof);
  CHECK(Must(FormatByName("folded")) == Format::kFolded);
  CHECK(Must(FormatByExtension("a.speedscope.json")) == Format::kSpeedscope);
  CHECK(Must(FormatByExtension("a.html")) == Format::kHtml);
  CHECK_THAT(MustFail(Render(Profile(), {}, Format::kHtml)), Has("sonde convert"));
  CHECK_THAT(MustFail(FormatByExtension("a.txt")), Has("--format"));
}

TEST_CASE("go tool pprof -top agrees with top") {
  const auto go = GoToolchain::System();
  if (!go) SKIP_TEST("needs Go");
  const std::string report = Pprof(*go, DetailedProfile(), {"-top", "-unit=ns"});
  CHECK_THAT(report, Has("Type: cpu"));
  CHECK_THAT(report, Has("of 1000000000ns total"));

  std::map<std::string, SelfAndTotal> theirs;
  std::istringstream lines(report.substr(report.find("cum%\n") + 5));
  for (std::string line; std::getline(lines, line);) {
    const auto words = Split(Trim(line), ' ');  // flat, flat%, sum%, cum, cum%, name
    theirs[std::string(words.at(5))] = {std::stoll(std::string(words[0])),
                                        std::stoll(std::string(words[3]))};
  }
  std::map<std::string, SelfAndTotal> ours;
  for (const TopFunction& function : TopOf(DetailedProfile()).functions) {
    ours[function.name] = {function.self, function.total};
  }
  CHECK(theirs.size() == 7);
  CHECK(ours == theirs);
}

TEST_CASE("go tool pprof -tags agrees with the groups of top") {
  const auto go = GoToolchain::System();
  if (!go) SKIP_TEST("needs Go");
  const std::string report = Pprof(*go, DetailedProfile(), {"-tags", "-sample_index=samples"});
  const Top top = TopOf(DetailedProfile(), {.by = "tenant", .value = "samples"});
  REQUIRE(top.groups.size() == 2);
  for (const TopGroup& group : top.groups) {
    // There are 100 samples, so a count is also a percentage.
    CHECK_THAT(report, Has(fmt::format("({}.00%): {}", group.total, group.labels.at("tenant"))));
  }
}

TEST_CASE("modules, build ids, addresses, lines and inlining reach pprof") {
  const auto go = GoToolchain::System();
  if (!go) SKIP_TEST("needs Go");
  const std::string raw = Pprof(*go, DetailedProfile(), {"-raw"});
  CHECK_THAT(raw, Has("/opt/app c0ffee [FN][FL][LN][IN]"));
  CHECK_THAT(raw, Has("0x1120 M=1 Map<int>::hash app.cc:31"));
  CHECK_THAT(raw, Has("0xffffffff81000100 M=2 vfs_read"));
  CHECK_THAT(Pprof(*go, DetailedProfile(), {"-top", "-lines"}),
             Has("Map<int>::hash app.cc:31 (inline)"));
}

}  // namespace
}  // namespace sonde
