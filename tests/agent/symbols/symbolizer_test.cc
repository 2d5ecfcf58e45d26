#include "agent/symbols/symbolizer.h"

#include "tests/support/elf_files.h"
#include "tests/support/go_toolchain.h"

namespace sonde {
namespace {

using Names = std::vector<std::string>;

Names NamesOf(const std::shared_ptr<const ElfFile>& file,
              const std::vector<ElfAddress>& addresses) {
  const Result<EhFrameTable> table = EhFrameTable::Open(*file);
  Symbolizer symbolizer(file, table.ok() ? &*table : nullptr, nullptr, {"/usr/lib/libfoo.so"});
  Names names;
  for (const std::vector<SourceFrame>& frames : symbolizer.Symbolize(addresses)) {
    REQUIRE(frames.size() == 1);
    CHECK(frames[0].unnamed == frames[0].name.starts_with("libfoo.so+"));
    names.push_back(frames[0].name);
  }
  return names;
}

std::string Unnamed(ElfAddress start) { return fmt::format("libfoo.so+{:#x}", start.value); }

TEST_CASE("libc's functions get their public names, with or without section headers") {
  const std::string path = LoadedLibrary("libc.so.6");
  const auto symbols = SymbolsOf(path, /*dynamic=*/true);
  const Names names = {"qsort_r", "malloc", "free", "read", "malloc", "pthread_mutex_lock"};
  std::vector<ElfAddress> addresses;
  for (const std::string& name : names) addresses.push_back(symbols.at(name) + 4);
  CHECK(NamesOf(OpenElf(path), addresses) == names);
  CHECK(NamesOf(OpenWithoutSectionHeaders(path), addresses) == names);
}

TEST_CASE("stripped code is named for its start and never for the nearest export") {
  const TemporaryDirectory folder;
  const std::string path = Compile(folder, "a.s", R"(
    .text
    .globl _ZN1a3runEv, sizeless
    .type _ZN1a3runEv, %function
    _ZN1a3runEv: .cfi_startproc; .zero 16; .cfi_endproc
    .size _ZN1a3runEv, 16
    sizeless: .cfi_startproc; .zero 16; .cfi_endproc
    hidden: .cfi_startproc; .zero 16; .cfi_endproc
    bare: .zero 16
    .cfi_startproc; .zero 16; .cfi_endproc
  )",
                                   {"-shared", "-nostdlib"});
  const ElfAddress start = SymbolsOf(path).at("_ZN1a3runEv");
  const std::vector<ElfAddress> addresses = {start + 15, start + 20, start + 33, start + 47,
                                             start + 49, start + 63, start + 70};
  CHECK(NamesOf(OpenElf(path), addresses) ==
        Names{"a::run", "sizeless", "hidden", "hidden", "bare", "bare", Unnamed(start + 64)});
  OutputOf({"strip", path});
  CHECK(NamesOf(OpenElf(path), addresses) == Names{"a::run", "sizeless", Unnamed(start + 32),
                                                   Unnamed(start + 32), Unnamed(start + 48),
                                                   Unnamed(start + 48), Unnamed(start + 64)});
}

TEST_CASE("stubs in the PLT are named as objdump names them") {
  const auto flags = GENERATE(Arguments{}, Arguments{"-Wl,-z,ibtplt"}, Arguments{"-fuse-ld=gold"});
  const TemporaryDirectory folder;
  const std::string path =
      Compile(folder, "a.c",
              "#include <stdio.h>\nint main(void) { return puts(\"a\") + remove(\"\"); }", flags);
  std::istringstream lines(OutputOf({"objdump", "-d", path}));
  std::vector<ElfAddress> addresses;
  Names names;
  for (std::string line; std::getline(lines, line);) {
    if (!line.ends_with("@plt>:")) continue;
    addresses.push_back({std::stoull(line, nullptr, 16) + 4});
    names.push_back(line.substr(line.find('<') + 1, line.size() - line.find('<') - 3));
  }
  CHECK(names.size() >= 2);
  CHECK(NamesOf(OpenElf(path), addresses) == names);
}

TEST_CASE("a Go program with C in it gets inlined Go frames and C names") {
  const std::optional<GoToolchain> go = GoToolchain::System();
  if (!go) SKIP_TEST("needs Go");
  const std::string path = go->Build("callers.go", {}, /*cgo=*/true);
  const auto symbols = SymbolsOf(path);
  const auto file = OpenElf(path);
  const GoFunctionTable table = Must(GoFunctionTable::Open(*file));
  const std::string printed = OutputOf({path});
  const std::vector<ElfAddress> addresses = {symbols.at("main.main") + std::stoll(printed),
                                             symbols.at("x_cgo_init") + 1};
  const auto frames = Symbolizer(file, nullptr, &table, {path}).Symbolize(addresses);
  REQUIRE(frames[0].size() == 3);
  for (const SourceFrame& frame : frames[0]) {
    CHECK_THAT(printed, Has(fmt::format("{} {} {}\n", frame.name, frame.file, frame.line)));
    CHECK(frame.is_go);
    CHECK(frame.inlined == (frame.name != "main.outer"));
  }
  CHECK(frames[1].at(0).name == "x_cgo_init");
  CHECK_FALSE(frames[1].at(0).is_go);
}

}  // namespace
}  // namespace sonde
