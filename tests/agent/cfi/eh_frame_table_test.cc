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

constexpr std::string_view kThreeFunctions = R"(
  int unused(volatile int* p) { for (int i = 0; i < 9; i++) *p += i; return *p; }
  __attribute__((noinline)) int used(int n) { volatile char b[99]; b[n] = 1; return b[1]; }
  int main(int count, char** words) { return used(count) + 1; }
)";

TEST_CASE("functions that only .debug_frame describes are found beside those in .eh_frame") {
  const std::string flag =
      GENERATE("-gz=none", "-gz=zlib", "-Wl,--compress-debug-sections=zstd", "-static");
  INFO(flag);
  const TemporaryDirectory folder;
  const std::string path = Compile(
      folder, "a.c", kThreeFunctions,
      {"-g", "-fno-asynchronous-unwind-tables", "-ffunction-sections", "-Wl,--gc-sections", flag});
  const auto file = OpenElf(path);
  REQUIRE(file->FindSection(".debug_frame") != nullptr);
  const EhFrameTable table = Must(EhFrameTable::Open(*file));
  Extents expected = ExtentsByReadelf(path);
  REQUIRE(expected.front().first == 0);  // The function that the linker discarded.
  expected.erase(expected.begin());
  CHECK(ExtentsIn(table) == expected);
  const auto symbols = SymbolsOf(path);
  for (const char* name : {"_start", "main", "used"}) {
    CHECK(table.Lookup(symbols.at(name) + 1).value_or(Fde()).start == symbols.at(name));
  }
  CHECK_FALSE(table.Lookup({1}));
  CHECK_FALSE(table.IsDamagedAt(symbols.at("frame_dummy")));
}

TEST_CASE("a file with only a .debug_frame, in the 64-bit format, has its functions") {
  const TemporaryDirectory folder;
  const std::string path = Compile(folder, "a.s", R"(
    .text
    .globl _start
    _start: .zero 32
    .section .debug_frame
    .long 0xffffffff
    .quad 20, -1
    .byte 4, 0, 8, 0, 1, 0x78, 16, 0x0c, 7, 8, 0, 0
    .long 0xffffffff
    .quad 24, 0, _start, 32
  )",
                                   {"-nostdlib", "-static"});
  const auto file = OpenElf(path);
  REQUIRE(file->FindSection(".eh_frame") == nullptr);
  const uint64_t start = SymbolsOf(path).at("_start").value;
  CHECK(ExtentsIn(Must(EhFrameTable::Open(*file))) == Extents{{start, start + 32}});
}

TEST_CASE("a function whose unwind data was overwritten is told from one that has none") {
  const auto [name, flag] =
      GENERATE(std::pair{".eh_frame", "-pie"}, std::pair{".eh_frame", "-static"},
               std::pair{".debug_frame", "-gz=none"}, std::pair{".debug_frame", "-gz"});
  INFO(name << " " << flag);
  const TemporaryDirectory folder;
  Arguments flags = {"-g", flag};
  if (name == std::string(".debug_frame")) flags.emplace_back("-fno-asynchronous-unwind-tables");
  const std::string path = Compile(folder, "a.c", kThreeFunctions, flags);
  const auto symbols = SymbolsOf(path);
  const auto intact = OpenElf(path);
  CHECK_FALSE(Must(EhFrameTable::Open(*intact)).IsDamagedAt(symbols.at("frame_dummy")));

  std::string bytes(AsText(intact->bytes()));
  const Bytes section = intact->FindSection(name)->bytes;
  bytes.replace(section.data() - intact->bytes().data(), section.size(), section.size(), 'x');
  const auto damaged = Must(ElfFile::FromBytes(bytes));
  const EhFrameTable table = Must(EhFrameTable::Open(*damaged));
  CHECK_FALSE(table.Lookup(symbols.at("used")));
  CHECK(table.IsDamagedAt(symbols.at("used")));
}

}  // namespace
}  // namespace sonde
