#include <map>
#include <sstream>

#include "profile/formats/format.h"
#include "profile/formats/text_reading.h"
#include "tests/profile/examples.h"
#include "tests/support/files.h"
#include "tests/support/subprocess.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

// A few bytes at a time, as from a pipe.
Result<Profile> Read(std::string_view text, FoldedUnit unit = FoldedUnit::kUnknown,
                     const ReadOptions& options = {}) {
  ByteSource whole(text);
  ByteSource pieces([&](std::span<char> room) { return whole.Read(room.first(5)); });
  return ReadText(pieces, options, unit);
}

std::string Refolded(std::string_view text) { return Folded(Must(Read(text))); }

std::string Notes(const Profile& profile) {
  std::string notes;
  for (const std::string& note : profile.quality.notes) notes += note + "\n";
  return notes;
}

TEST_CASE("folded text as people save it reads the same as the clean file") {
  const std::string clean = "main;do work 3\nmain;größe 4\n";
  for (const char* text : {"main;do work 3\r\nmain;größe 4\r\n", "main;do work 3\rmain;größe 4",
                           "\xef\xbb\xbfmain;do work 3\nmain;größe 4\n",
                           "# made 2024\n\nmain;do work\t3 \n \n  main;größe   4",
                           "main;do work 1.5\nmain;größe 4.0\nmain;do work 15e-1\n"}) {
    CHECK(Refolded(text) == clean);
    CHECK(Notes(Must(Read(text))).empty());
  }
  for (const char* encoding : {"UTF-16LE", "UTF-16BE"}) {
    for (const std::string mark : {"", "\xef\xbb\xbf"}) {
      CHECK(Refolded(OutputOf({"iconv", "-f", "UTF-8", "-t", encoding}, {.input = mark + clean})) ==
            clean);
    }
  }
}

TEST_CASE("an unusable folded line is reported with its number") {
  const Profile profile = Must(Read("a;b 5\nsome warning\n"));
  CHECK(profile.Total() == 5);
  CHECK_THAT(Notes(profile), Has("line 2 has no weight"));
  for (const std::string line : {"a;c", "a;c -1", "a;c 1,5", "a;c 1.234", "a;c 1 000", "a;c 3ms",
                                 "a;c 9223372036854775807"}) {
    CHECK_THAT(MustFail(Read("a;b 5\r\n\r\n" + line)), Has("line 3"));
  }
  CHECK_THAT(MustFail(Read("a;b 5 7\na;c 0 2\n")), Has("differential"));
  CHECK(Refolded("a;worker 5\t7\n") == "a;worker 5 7\n");
  CHECK_THAT(MustFail(Read("Dear reader,\nhello.\n")), Has("not a profile"));
}

TEST_CASE("small fractions in folded text keep their shares") {
  const Profile profile = Must(Read("a 0.25\nb 0.001\n"));
  CHECK(Folded(profile) == "a 250\nb 1\n");
  CHECK(profile.value_types[0].unit == "thousandths");
  CHECK_THAT(MustFail(Read("a 0.25\n", FoldedUnit::kSamples)), Has("fractions"));
  CHECK_THAT(Notes(Must(Read("a 1000.75\nb 0.25\n"))), Has("1 stacks with none"));
}

TEST_CASE("Sonde's folded output reads back, with counts only if the user says so") {
  const std::string text =
      "[incomplete];libc.so+0x1a40 2\n[no stack] 1\nmain;[other] 4\nmain;read_[k] 3\n";
  const Profile profile = Must(Read(text));
  CHECK(Folded(profile) == text);
  CHECK(profile.quality.samples == 0);
  CHECK(profile.TruncatedWeight() == 0);
  CHECK(WeightOf(TopOf(profile), "read") == SelfAndTotal(3, 3));
  CHECK(Must(Read(text, FoldedUnit::kNanoseconds)).quality.samples == 0);
  const Quality counted = Must(Read(text, FoldedUnit::kSamples)).quality;
  CHECK(counted.samples == 10);
  CHECK(counted.IncompleteSamples() == 2);
  CHECK(counted.unnamed == 2);
}

TEST_CASE("text past a limit is refused") {
  const std::string perf = "a 1 1.0: 1 cycles:\n\t1 c (/a)\n\t2 b (/a)\n\t3 a (/a)\n";
  for (const std::string& text : {std::string("a;b;c 1\n"), perf}) {
    CHECK(Read(text, FoldedUnit::kUnknown, {.max_frames = 3}).ok());
    CHECK(Read(text, FoldedUnit::kUnknown, {.max_frames = 2}).error().kind == ErrorKind::kLimit);
    CHECK(Read(text, FoldedUnit::kUnknown, {.max_memory = 100}).error().kind == ErrorKind::kLimit);
  }
  ByteSource endless([](std::span<char> room) -> Result<size_t> {
    std::ranges::fill(room, 'a');
    return room.size();
  });
  CHECK_THAT(MustFail(ReadText(endless, {})), Has("limit of 16 MiB"));
}

TEST_CASE("perf script frames keep their names, modules and kinds") {
  const Profile profile =
      Must(Read("Web Content 2  70/71  [001]  5.000001:       1000 cpu-clock:ppp: \n"
                "\tffffffff81000010 do_read+0x10 ([kernel.kallsyms])\n"
                "\t             a10 [unknown] (/opt/my app (x86)/lib.so (deleted))\n"
                "\t             b10 f(int (*)(int))+0x1 (inlined)\n"
                "\t             b10 main+0x1 (/opt/app)\n"
                "  main.c:12\n\n"
                "Web Content 2  70/71  [001]  5.000002: PERF_RECORD_LOST lost 9\n"));
  CHECK(Folded(profile, {.by = "thread,pid"}) ==
        "thread=Web Content 2;pid=70;main;f(int (*)(int));[lib.so];do_read_[k] 1000\n");
  CHECK(profile.value_types == CpuValueTypes());
  CHECK(profile.quality.lost == 9);
  CHECK(profile.modules[2].path == "/opt/my app (x86)/lib.so");
  CHECK(profile.frames[2].inlined);
  CHECK(profile.frames[3].line == 12);
  CHECK(Notes(profile).empty());
}

struct Sum {
  int64_t samples = 0;
  int64_t period = 0;
  bool operator==(const Sum&) const = default;
};
using Sums = std::map<std::string, Sum>;  // By function.

// The self weight of each named function, by event.
std::map<std::string, Sums> PerfReport(const std::string& data) {
  std::istringstream report(OutputOf({"perf", "report", "-i", data, "--stdio", "--no-children",
                                      "-g", "none", "-t", ";", "-F", "sample,period,sym"}));
  std::map<std::string, Sums> events;
  std::string event;
  for (std::string line; std::getline(report, line);) {
    if (line.starts_with("# Samples:"))
      event = line.substr(line.find('\'') + 1,
                          line.find_first_of(":'", line.find('\'') + 1) - line.find('\'') - 1);
    if (line.empty() || line.starts_with('#')) continue;
    std::istringstream row(line);
    Sum sum;
    char separator = 0;
    std::string mode;
    std::string name;
    REQUIRE(row >> sum.samples >> separator >> sum.period >> separator >> mode >> name);
    Sum& all = events[event][name.starts_with("0") ? "" : name];
    all = {all.samples + sum.samples, all.period + sum.period};
  }
  return events;
}

Sums SelfSums(const Profile& profile, const std::string& periods, const std::string& samples) {
  Sums sums;
  for (size_t stack = 0; stack < profile.stacks.size(); ++stack) {
    const int64_t count = profile.ValuesOf(stack)[Must(profile.FindValue(samples))];
    if (count == 0) continue;
    const Function& function = profile.FunctionAt(profile.stacks[stack].leaf);
    Sum& sum = sums[function.unnamed ? "" : function.name];
    sum.samples += count;
    sum.period += profile.ValuesOf(stack)[Must(profile.FindValue(periods))];
  }
  return sums;
}

TEST_CASE("perf script with any columns matches perf report for each event") {
  if (!IsInstalled("perf")) SKIP_TEST("needs perf");
  if (geteuid() != 0) SKIP_TEST("needs root");
  const TemporaryDirectory folder;
  const std::string data = folder / "perf.data";
  OutputOf({"perf", "record", "-N", "-g", "--sample-cpu", "-e", "page-faults", "-e", "cpu-clock",
            "-o", data, folder.Copy("/bin/sh", "a b (1) 2"), "-c",
            "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"});
  std::map<std::string, Sums> expected = PerfReport(data);
  REQUIRE(expected.size() == 2);
  for (const std::string columns :
       {"comm,tid,time,period", "comm,pid,tid,cpu,time,period", "comm,time,period",
        "comm,tid,period", "comm,period", "comm,tid,cpu,time", "comm,tid"}) {
    for (const std::string flag : {"--header", "--hide-call-graph"}) {
      INFO(columns << " " << flag);
      const Profile profile = Must(Read(OutputOf({"perf", "script", "-i", data, "--no-inline", flag,
                                                  "-F", columns + ",event,ip,sym,symoff,dso"})));
      const bool has_periods = columns.ends_with("period");
      if (!has_periods) {
        for (auto& [event, sums] : expected) {
          for (auto& [name, sum] : sums) sum.period = sum.samples;
        }
      }
      CHECK(SelfSums(profile, has_periods ? "cpu" : "cpu-clock", "samples") ==
            expected["cpu-clock"]);
      CHECK(SelfSums(profile, "page-faults", "page-faults_samples") == expected["page-faults"]);
      CHECK(LabelValue(profile.label_sets.back(), "thread") == "a b (1) 2");
    }
  }
}

TEST_CASE("a speedscope file has a profile for each group, and is JSON for any name") {
  const Profile profile = MakeProfile({{"main;\"q\\\n\xff", 3, {{"tenant", "a"}}},
                                       {"main", 5, {{"tenant", "b"}}},
                                       {"", 1, {{"tenant", "b"}}}});
  View view;
  view.by = {"tenant"};
  const std::string program =
      R"(.shared.frames as $f | .profiles[] | [.type, .name, .unit, .endValue, [.samples[] | map($f[.].name)], .weights])";
  CHECK(OutputOf({"jq", "-ac", program},
                 {.input = Must(Render(profile, view, Format::kSpeedscope))}) ==
        R"(["sampled","tenant=b","nanoseconds",6,[["[no stack]"],["main"]],[1,5]])"
        "\n"
        R"(["sampled","tenant=a","nanoseconds",3,[["main","\"q\\\n\ufffd"]],[3]])"
        "\n");
}

}  // namespace
}  // namespace sonde
