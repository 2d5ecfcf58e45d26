#include "agent/runtimes/go_function_table.h"
#include "agent/runtimes/go_layout.h"
#include "tests/support/elf_files.h"
#include "tests/support/for_each_go.h"

namespace sonde {
namespace {

GoFunction Function(const GoFunctionTable& table, std::string_view name) {
  INFO(name);
  const std::optional<GoFunction> function = table.FindByName(name);
  REQUIRE(function);
  return function.value_or(GoFunction());
}

// callers.go prints what the runtime makes of the same table.
void CheckFrames(const GoFunctionTable& table, const std::string& printed) {
  const int64_t distance = std::stoll(printed);
  const ElfAddress call = Function(table, "main.main").entry + distance;
  std::string frames = fmt::format("{}\n", distance);
  for (const GoFrame& frame : table.FramesAt(table.Lookup(call).value_or(GoFunction()), call)) {
    frames += fmt::format("{} {} {}\n", frame.function, frame.file, frame.line);
  }
  CHECK(frames == printed);
}

void CheckFlags(const GoFunctionTable& table) {
  CHECK(Function(table, "runtime.goexit").is_top_frame);
  CHECK(Function(table, "runtime.systemstack").writes_sp);
  CHECK(Function(table, "runtime.memmove").is_assembly == (table.module().release > 17));
  CHECK(Function(table, "runtime.(*errorString).Error").is_wrapper);
  const GoFunction plain = Function(table, "main.outer");
  CHECK_FALSE((plain.is_top_frame || plain.writes_sp || plain.is_assembly || plain.is_wrapper));
}

// From the runtime's sources.
void CheckLayout(const GoFunctionTable& table, int release) {
  const GoLayout layout = Must(ReadGoLayout(table));
  CHECK(table.module().release == release);
  CHECK(std::vector({layout.g_stack_lo, layout.g_stack_hi, layout.g_m, layout.g_sched_sp,
                     layout.g_sched_pc, layout.m_g0}) == std::vector({0U, 8U, 48U, 56U, 64U, 0U}));
  CHECK(layout.m_curg == (release < 25 ? 192 : 184));
  CHECK(layout.g_sched_bp == (release < 25 ? 104 : 96));
  const GoLabelLayout labels = Must(layout.labels);
  CHECK(labels.g_labels == (release < 21 ? 360 : release < 23 || release == 25 ? 344 : 352));
  CHECK(labels.format == (release < 24 ? GoLabelFormat::kMap : GoLabelFormat::kSlice));
}

void CheckBuild(const Arguments& flags, bool cgo) {
  ForEachGo([&](const GoToolchain& go, int release) {
    const std::string path = go.Build("callers.go", flags, cgo);
    const std::string printed = OutputOf({path});
    for (const auto& file : {OpenElf(path), OpenWithoutSectionHeaders(path)}) {
      const GoFunctionTable table = Must(GoFunctionTable::Open(*file));
      CheckFrames(table, printed);
      CheckFlags(table);
      CheckLayout(table, release);
      const GoLayout layout = Must(ReadGoLayout(table));
      CHECK(layout.is_from_descriptors);
      if (file->machine() == Machine::kX86_64) CHECK(Must(layout.g_offset) == -8);
    }
  });
}

TEST_CASE("a stripped Go program gives its frames and layout") {
  CheckBuild({"-ldflags=-s -w"}, false);
}

TEST_CASE("a position-independent Go program gives its frames and layout") {
  CheckBuild({"-buildmode=pie", "-ldflags=-s -w"}, true);
}

TEST_CASE("an externally linked Go program gives its frames and layout") {
  CheckBuild({"-ldflags=-s -w -linkmode=external"}, true);
}

TEST_CASE("a Go program whose pointers lld left to relocations gives its frames and layout") {
  if (!IsInstalled("ld.lld")) SKIP_TEST("needs ld.lld");
  CheckBuild({"-buildmode=pie", "-ldflags=-s -w -linkmode=external -extldflags=-fuse-ld=lld"},
             true);
}

TEST_CASE("every function of a stripped Go program is as addr2line says of its twin") {
  ForEachGo([](const GoToolchain& go, int) {
    const auto file = OpenElf(go.Build("callers.go", {"-ldflags=-s -w"}));
    const GoFunctionTable table = Must(GoFunctionTable::Open(*file));
    std::string addresses;
    std::vector<std::string> ours;
    table.ForEachFunction(table.text(), [&](const GoFunction& function) {
      table.ForEachSpRow(function, [&](const GoSpRow& row) {
        const std::vector<GoFrame> frames = table.FramesAt(function, row.end - 1);
        addresses += fmt::format("{:#x}\n", row.end.value - 1);
        ours.emplace_back(frames.back().function);
        ours.push_back(fmt::format("{}:{}", frames[0].file, frames[0].line));
      });
    });
    CHECK(ours.size() > 5000);
    std::istringstream theirs(go.Run({"tool", "addr2line", go.Build("callers.go")}, addresses));
    for (const std::string& line : ours) {
      std::string expected;
      std::getline(theirs, expected);
      if (expected == ":-1") expected = ":0";
      if (line != expected) FAIL(line << " is not " << expected);
    }
  });
}

TEST_CASE("Go's stack pointer rows agree with the frame size in the source") {
  ForEachGo([](const GoToolchain& go, int) {
    const auto file = OpenElf(go.Build("callers.go"));
    const GoFunctionTable table = Must(GoFunctionTable::Open(*file));
    if (file->machine() != Machine::kX86_64) SKIP_TEST("needs x86-64");
    // The runtime declares it as TEXT ·call1024(SB), $1024-48, and a frame pointer is saved too.
    const GoFunction function = Function(table, "runtime.call1024");
    ElfAddress next = function.entry;
    int32_t largest = 0;
    table.ForEachSpRow(function, [&](const GoSpRow& row) {
      CHECK(row.start == std::exchange(next, row.end));
      CHECK(table.SpDeltaAt(function, row.end - 1) == row.sp_delta);
      largest = std::max(largest, row.sp_delta);
    });
    CHECK(table.SpDeltaAt(function, function.entry) == 0);
    CHECK(largest == 1024 + 8);
  });
}

TEST_CASE("C functions in a Go program have no stack pointer rows") {
  ForEachGo([](const GoToolchain& go, int) {
    const std::string path = go.Build("callers.go", {}, true);
    const auto file = OpenElf(path);
    const GoFunctionTable table = Must(GoFunctionTable::Open(*file));
    const auto symbols = SymbolsOf(path);
    CHECK_FALSE(table.Lookup(symbols.at("x_cgo_init")).value_or(GoFunction()).has_sp_rows);
    CHECK(table.Lookup(symbols.at("main.main")).value_or(GoFunction()).has_sp_rows);
  });
}

// The program with every `from` changed into `to`, which is as long.
std::string Replaced(std::string bytes, std::string_view from, std::string_view to) {
  for (size_t at = bytes.find(from); at != std::string::npos; at = bytes.find(from, at + 1)) {
    bytes.replace(at, to.size(), to);
  }
  return bytes;
}

TEST_CASE("a Go layout needs either type descriptors or a known release") {
  ForEachGo([](const GoToolchain& go, int release) {
    const std::string path = go.Build("callers.go", {"-ldflags=-s -w"});
    const std::string bytes = Must(ReadFile(path));
    const std::string version = fmt::format("go1.{}", release);
    const std::string undescribed = Replaced(bytes, "*runtime.g", "*runtime._");
    auto file = Must(ElfFile::FromBytes(undescribed));
    CheckLayout(Must(GoFunctionTable::Open(*file)), release);

    file = Must(ElfFile::FromBytes(Replaced(undescribed, version, "go1.99")));
    CHECK_THAT(MustFail(ReadGoLayout(Must(GoFunctionTable::Open(*file)))), Has("not known"));

    if (release < 26) return;
    file = Must(ElfFile::FromBytes(Replaced(bytes, version, "go1.99")));
    const GoFunctionTable table = Must(GoFunctionTable::Open(*file));
    CheckFrames(table, OutputOf({path}));
    CHECK(Must(Must(ReadGoLayout(table)).labels).g_labels == 352);
  });
}

TEST_CASE("Go labels that are absent or unreadable leave the stack offsets available") {
  ForEachGo([](const GoToolchain& go, int release) {
    const auto check = [](const std::string& bytes, ErrorKind kind) {
      const auto file = Must(ElfFile::FromBytes(bytes));
      const GoLayout layout = Must(ReadGoLayout(Must(GoFunctionTable::Open(*file))));
      CHECK(layout.g_m == 48);
      REQUIRE_FALSE(layout.labels.ok());
      CHECK(layout.labels.error().kind == kind);
    };
    const std::string bytes = Replaced(Must(ReadFile(go.Build("callers.go", {"-ldflags=-s -w"}))),
                                       "labelMap", "labelXXX");
    check(Replaced(bytes, fmt::format("go1.{}", release), "go1.99"), ErrorKind::kFailure);
    check(Replaced(bytes, "setProfLabel", "setProfXXXXX"), ErrorKind::kNotFound);
  });
}

TEST_CASE("a C library is not Go") {
  const auto file = OpenElf(LoadedLibrary("libc.so.6"));
  CHECK_FALSE(IsGoProgram(*file));
  CHECK_THAT(MustFail(GoFunctionTable::Open(*file)), Has("not a Go program"));
}

}  // namespace
}  // namespace sonde
