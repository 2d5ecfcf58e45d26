#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "base/file.h"
#include "profile/encoding.h"
#include "profile/formats/format.h"
#include "profile/formats/gzip.h"
#include "tests/profile/examples.h"
#include "tests/support/files.h"
#include "tests/support/go_toolchain.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

std::string Varint(uint64_t number) {
  std::string bytes;
  protozero::add_varint_to_buffer(&bytes, number);
  return bytes;
}

// A field of profile.proto that is a number, and one that is a message or a string.
std::string N(int field, uint64_t number) { return Varint(field << 3) + Varint(number); }
std::string M(int field, const std::string& bytes) {
  return Varint(field << 3 | 2) + Varint(bytes.size()) + bytes;
}

// Strings come first, ids are sparse, and one sample is packed. Location 7 is f\xff inlined in
// main.
std::string Awkward() {
  std::string file;
  for (const char* text :
       {"", "cpu", "nanoseconds", "main", "f\xff", "size", "bytes", "/lib/a.so", "g(int)", "g"}) {
    file += M(6, text);
  }
  const uint64_t far = uint64_t{1} << 60;
  return file + M(2, N(2, 5)) + M(2, M(1, Varint(far) + Varint(7)) + M(2, Varint(20))) +
         M(2, N(2, 100) + N(1, 2) + N(1, 9) + M(3, N(1, 5) + N(3, 512) + N(4, 6)) +
                  M(3, N(1, 5) + N(3, 64) + N(4, 6))) +
         M(4, N(1, 7) + N(2, 0) + M(4, N(1, 40) + N(2, 3)) + M(4, N(1, far))) +
         M(4, N(1, far) + N(2, 30) + N(3, 0x5040)) + M(4, N(1, 9) + M(4, N(1, far))) +
         M(4, N(1, 2) + M(4, N(1, 3))) + M(5, N(1, far) + N(2, 3)) + M(5, N(1, 40) + N(2, 4)) +
         M(5, N(1, 3) + N(2, 8)) +
         M(3, N(1, 30) + N(2, 0x5000) + N(3, 0x6000) + N(4, 0x1000) + N(5, 7)) +
         M(1, N(1, 1) + N(2, 2));
}

std::string ThroughSonde(const std::string& pprof) {
  const std::string stored = Must(Render(Must(ParseProfile(pprof)), {}, Format::kSonde));
  return Must(Render(Must(ParseProfile(stored)), {}, Format::kPprof));
}

TEST_CASE("an awkward pprof file reads the same raw, gzipped and in several members") {
  const std::string raw = Awkward();
  for (const std::string& bytes :
       {raw, Must(Gzip(raw)), Must(Gzip(raw.substr(0, 50))) + Must(Gzip(raw.substr(50)))}) {
    const Profile profile = Must(ParseProfile(bytes));
    CHECK(WeightOf(TopOf(profile), "main") == SelfAndTotal{0, 120});
    CHECK(WeightOf(TopOf(profile), "f\xff") == SelfAndTotal{0, 20});
    CHECK(WeightOf(TopOf(profile), "a.so+0x1040") == SelfAndTotal{20, 20});
    CHECK(profile.Total() == 125);
    CHECK(profile.quality.samples == 0);
    CHECK(profile.label_sets.back() == Labels{{"size", "512 bytes"}, {"size#2", "64 bytes"}});
  }
}

TEST_CASE("an awkward pprof file has the totals and tags that go tool pprof finds") {
  const auto go = GoToolchain::System();
  if (!go) SKIP_TEST("needs Go");
  const TemporaryDirectory folder;
  const std::string before = folder.Write("before", Awkward());
  const std::string after = folder.Write("after", ThroughSonde(Awkward()));
  CHECK_THAT(go->Run({"tool", "pprof", "-symbolize=none", "-top", before}),
             Has(fmt::format("of {}ns total", Must(ParseProfile(Awkward())).Total())));
  const std::string tags = go->Run({"tool", "pprof", "-symbolize=none", "-tags", before});
  CHECK_THAT(tags, Has("512B"));
  CHECK(go->Run({"tool", "pprof", "-tags", after}) == tags);
}

TEST_CASE("drop_frames gives a function's weight to its caller, unless keep_frames has it") {
  CHECK(WeightOf(TopOf(Must(ParseProfile(Awkward() + N(7, 9)))), "main").first == 100);
  CHECK(WeightOf(TopOf(Must(ParseProfile(Awkward() + N(7, 9) + N(8, 9)))), "main").first == 0);
}

TEST_CASE("drop_frames is skipped, with a note, where matching it could take too long") {
  std::string pattern = "g";
  for (int i = 0; i < 8; ++i) pattern += fmt::format("|.*{}[a-z]{{1000}}", i);
  const std::string file = Awkward() + M(6, pattern) + N(7, 10);
  CHECK(WeightOf(TopOf(Must(ParseProfile(file))), "main").first == 100);
  const Profile slow =
      Must(ParseProfile(file + M(6, std::string(1 << 20, 'a')) + M(5, N(1, 50) + N(2, 11))));
  CHECK(WeightOf(TopOf(slow), "main").first == 0);
  CHECK_THAT(QualitySummary(slow), Has("no frames were dropped"));
}

TEST_CASE("Go's profiles look the same to go tool pprof after a trip through a .sonde file") {
  const auto go = GoToolchain::System();
  if (!go) SKIP_TEST("needs Go");
  const TemporaryDirectory folder;
  OutputOf({go->Build("four_profiles.go"), folder.path()});
  for (const char* name : {"cpu", "heap", "mutex", "block"}) {
    const std::string bytes = Must(ReadFile(folder / name));
    const std::string after = folder.Write("after", ThroughSonde(bytes));
    const Profile profile = Must(ParseProfile(bytes));
    CHECK(profile.Total() > 0);
    CHECK((profile.quality.samples > 0) == (name == std::string("cpu")));
    for (size_t value = 0; value < profile.value_types.size(); ++value) {
      const ValueType& type = profile.value_types[value];
      INFO(name << " " << type.name);
      CHECK(type.snapshot == (type.name == "inuse_space" || type.name == "inuse_objects"));
      const auto report = [&](const std::string& path) {
        // The default is left to the file, so that it is compared too.
        const std::string index =
            "-sample_index=" + (value == profile.default_value ? "" : type.name);
        return go->Run({"tool", "pprof", index, "-top", "-lines", "-nodefraction=0", path}) +
               go->Run({"tool", "pprof", index, "-tags", path});
      };
      CHECK(report(after) == report(folder / name));
    }
  }
}

TEST_CASE("a pprof file that is cut short anywhere says so") {
  for (const std::string& bytes : {Awkward(), Must(Gzip(Awkward()))}) {
    for (size_t size = 4; size < bytes.size(); ++size) {
      INFO(size);
      CHECK_THAT(MustFail(ParseProfile(bytes.substr(0, size))), Has("cut short"));
    }
  }
}

TEST_CASE("negative values, joined files and foreign formats are refused by name") {
  CHECK_THAT(MustFail(ParseProfile(Awkward() + M(2, N(2, -1)))), Has("sonde diff"));
  CHECK_THAT(MustFail(ParseProfile(Awkward() + Awkward())), Has("joined"));
  CHECK_THAT(MustFail(ParseProfile("")), Has("empty"));
  CHECK_THAT(MustFail(ParseProfile("PERFILE2")), Has("perf script"));
  CHECK_THAT(MustFail(ParseProfile("heap profile: 1: 2 [3: 4] @ heap/2\n")), Has("debug="));
  CHECK_THAT(MustFail(ParseProfile(std::string("FLR\0", 4))), Has("JFR"));
  CHECK_THAT(MustFail(ParseProfile("PK\3\4")), Has("unzip"));
  CHECK_THAT(MustFail(ParseProfile("\n<!DOCTYPE html>")), Has("HTML"));
  CHECK_THAT(MustFail(ParseProfile(Must(Render(DetailedProfile(), {}, Format::kSpeedscope)))),
             Has("speedscope"));
}

TEST_CASE("gzipped text and gzipped .sonde files are read") {
  CHECK(Must(ParseProfile(Must(Gzip("a;b 3\n")))).Total() == 3);
  CHECK(Must(ParseProfile(Must(Gzip(Must(EncodeProfile(MakeProfile({{"a", 7}}))))))).Total() == 7);
}

TEST_CASE("a pprof file past a limit is refused with that limit") {
  const auto deep = [](size_t locations) {  // Of two frames each.
    return Must(Gzip(Awkward() + M(2, M(1, std::string(locations, '\7')) + N(2, 1))));
  };
  CHECK(Must(ParseProfile(deep(32'768))).Total() == 126);
  CHECK_THAT(MustFail(ParseProfile(deep(32'769))), Has("65536 frames"));
  CHECK_THAT(MustFail(ParseProfile(deep(32'768), {.max_bytes = 4096})), Has("decompressed"));
  CHECK_THAT(MustFail(ParseProfile(deep(32'768), {.max_memory = 2 << 20})), Has("of memory"));
}

}  // namespace
}  // namespace sonde
