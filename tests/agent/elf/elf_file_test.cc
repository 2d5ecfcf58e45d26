#include "agent/elf/elf_file.h"

#include "agent/elf/relocations.h"
#include "tests/support/elf_files.h"

namespace sonde {
namespace {

// Prints the offset and size of the mapping that holds `main`, and how far into it `main` is.
constexpr std::string_view kPrintsItsMapping = R"(
#include <stdio.h>
int main(void) {
  unsigned long start, end, offset, self = (unsigned long)main;
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fscanf(maps, "%lx-%lx %*s %lx%*[^\n]", &start, &end, &offset) == 3) {
    if (start <= self && self < end) printf("%lu %lu %lu", offset, end - start, self - start);
  }
}
int (*pointer)(void) = main;
)";

void CheckLinker(const std::string& linker) {
  if (!IsInstalled("ld." + linker)) SKIP_TEST("needs ld." + linker);
  for (const char* mode : {"-pie", "-no-pie", "-static"}) {
    INFO(mode);
    const TemporaryDirectory folder;
    const std::string path = Compile(folder, "a.c", kPrintsItsMapping,
                                     {"-fuse-ld=" + linker, mode, "-Wl,--build-id=0x0123abcd"});
    uint64_t offset = 0;
    uint64_t size = 0;
    uint64_t distance = 0;
    std::istringstream(OutputOf({path})) >> offset >> size >> distance;
    const auto symbols = SymbolsOf(path);
    for (const auto& file : {OpenElf(path), OpenWithoutSectionHeaders(path)}) {
      CHECK(file->AddressOfMapping({offset}, size) == symbols.at("main") - distance);
      CHECK(file->entry_point() == symbols.at("_start"));
      CHECK(file->BuildId() == "0123abcd");
      CHECK(file->HasInterpreter() == (mode != std::string("-static")));
      CHECK(Relocations(*file).PointerAt(symbols.at("pointer")) == symbols.at("main"));
    }
  }
}

TEST_CASE("addresses are right in programs linked by bfd") { CheckLinker("bfd"); }
TEST_CASE("addresses are right in programs linked by gold") { CheckLinker("gold"); }
TEST_CASE("addresses are right in programs linked by lld") { CheckLinker("lld"); }
TEST_CASE("addresses are right in programs linked by mold") { CheckLinker("mold"); }

TEST_CASE("data is found by address, and memory that is not in the file has no bytes") {
  const TemporaryDirectory folder;
  const std::string path = Compile(
      folder, "a.c", "const char text[] = \"hello\"; char zeros[9999]; __thread char local[24];",
      {"-shared", "-fPIC"});
  const auto file = OpenElf(path);
  const auto symbols = SymbolsOf(path);
  CHECK(ByteReader(file->BytesAt(symbols.at("text"))).ReadCString() == "hello");
  CHECK(file->BytesAt(symbols.at("zeros") + 100).empty());
  CHECK(file->BytesAt({UINT64_MAX}).empty());
  CHECK(file->FindSection(".rodata")->address == symbols.at("text"));
  CHECK(file->FindSection(".absent") == nullptr);
  CHECK(file->TlsSegment()->memory_size == 24);
  CHECK_FALSE(file->AddressOfMapping({1 << 30}, 4096));
}

TEST_CASE("a file that cannot be read as ELF is refused with the reason") {
  const std::string libc = Must(ReadFile(LoadedLibrary("libc.so.6")));
  const auto with_byte = [&](size_t offset, char byte) {
    return std::string(libc).replace(offset, 1, 1, byte);
  };
  CHECK_THAT(MustFail(ElfFile::FromBytes("")), Has("not an ELF file"));
  CHECK_THAT(MustFail(ElfFile::FromBytes("#!/bin/sh\n")), Has("not an ELF file"));
  CHECK_THAT(MustFail(ElfFile::FromBytes(with_byte(EI_CLASS, ELFCLASS32))), Has("64-bit"));
  CHECK_THAT(MustFail(ElfFile::FromBytes(with_byte(offsetof(Elf64_Ehdr, e_machine), EM_S390))),
             Has("machine 22"));
  CHECK_THAT(MustFail(ElfFile::FromBytes(libc.substr(0, 100))), Has("program headers"));
}

}  // namespace
}  // namespace sonde
