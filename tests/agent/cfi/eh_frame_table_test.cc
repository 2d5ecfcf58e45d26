#include "agent/cfi/eh_frame_table.h"

#include "tests/support/elf_files.h"

namespace sonde {
namespace {

using Extents = std::vector<std::pair<uint64_t, uint64_t>>;

Extents ExtentsIn(const EhFrameTable& table, ElfRange range = {{0}, {UINT64_MAX}}) {
  Extents extents;
  table.ForEachFde(range,
                   [&](const Fde& fde) { extents.emplace_back(fde.start.value, fde.end.value); });
  return extents;
}

Extents ExtentsByReadelf(const std::string& path) {
  Extents extents;
  std::istringstream words(OutputOf({"readelf", "-wN", "-wf", path}));
  for (std::string word; words >> word;) {
    if (!word.starts_with("pc=")) continue;
    const uint64_t start = std::stoull(word.substr(3), nullptr, 16);
    const uint64_t end = std::stoull(word.substr(word.find("..") + 2), nullptr, 16);
    if (start != end) extents.emplace_back(start, end);
  }
  std::ranges::sort(extents);
  return extents;
}

TEST_CASE("functions, ranges and gaps in libc are where readelf says") {
  const std::string path = LoadedLibrary("libc.so.6");
  const auto file = OpenWithoutSectionHeaders(path);
  const EhFrameTable table = Must(EhFrameTable::Open(*file));
  const Extents expected = ExtentsByReadelf(path);
  REQUIRE(expected.size() > 1000);
  CHECK(ExtentsIn(table) == expected);
  CHECK(ExtentsIn(table, {{expected[10].second - 1}, {expected[20].first}}) ==
        Extents(&expected[10], &expected[20]));
  for (size_t i = 0; i + 1 < expected.size(); ++i) {
    const ElfAddress end = {expected[i].second};
    const ElfAddress next = {expected[i + 1].first};
    REQUIRE(table.Lookup(end - 1).value_or(Fde()).start.value == expected[i].first);
    if (end == next) continue;
    REQUIRE_FALSE(table.Lookup(end));
    REQUIRE(table.GapAround(next - 1) == ElfRange{end, next});
  }
}

TEST_CASE("a static program without a search table gets an index") {
  const TemporaryDirectory folder;
  const std::string path =
      Compile(folder, "a.c", "int main(void) {}", {"-static", "-Wl,--no-eh-frame-hdr"});
  const auto file = OpenElf(path);
  REQUIRE(file->FindSegment(PT_GNU_EH_FRAME) == nullptr);
  CHECK(ExtentsIn(Must(EhFrameTable::Open(*file))) == ExtentsByReadelf(path));
  const auto bare = OpenWithoutSectionHeaders(path);
  CHECK_THAT(MustFail(EhFrameTable::Open(*bare)), Has("no .eh_frame"));
}

TEST_CASE("records with a zero, 64-bit or endless length do not hide the others") {
  const TemporaryDirectory folder;
  const std::string path = Compile(folder, "a.s", R"(
    .text
    .globl _start
    _start: .zero 32
    .section .frames,"a"
    .long 0
    cie: .long 12, 0
    .byte 1, 0, 1, 0x78, 16, 0x0c, 7, 8
    .long 0, 0xffffffff
    .quad 20
    .long . - cie
    .quad _start, 32
    .long 0xffffffff
    .quad -12
  )",
                                   {"-nostdlib", "-static"});
  OutputOf({"objcopy", "--rename-section", ".frames=.eh_frame", path});
  const auto file = OpenElf(path);
  const uint64_t start = SymbolsOf(path).at("_start").value;
  CHECK(ExtentsIn(Must(EhFrameTable::Open(*file))) == Extents{{start, start + 32}});
}

}  // namespace
}  // namespace sonde
