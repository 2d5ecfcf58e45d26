#include "agent/symbols/plt.h"

#include <elf.h>

#include <algorithm>

#include "agent/elf/relocations.h"
#include "agent/symbols/symbol_table.h"

namespace sonde {
namespace {

constexpr size_t kStubSize = 16;

// Far more than a file imports. It bounds the search, which is repeated for each stub.
constexpr size_t kMaxRelocations = 1 << 18;

// A stub is an indirect jump through its slot, perhaps after an endbr64 and a prefix or a move.
std::optional<ElfAddress> SlotOfX86Stub(const ElfSection& section, uint64_t offset) {
  constexpr std::string_view kJump = "\xff\x25";  // jmp *SLOT(%rip)
  const bool is_short = section.name == ".plt.got" && AsText(section.bytes).starts_with(kJump);
  const size_t size = is_short ? kStubSize / 2 : kStubSize;
  const uint64_t start = offset - offset % size;
  const Bytes stub = ByteReader(section.bytes, start).ReadBytes(size);
  const size_t jump = AsText(stub).find(kJump);
  if (jump == std::string_view::npos) return std::nullopt;
  ByteReader reader(stub, jump + kJump.size());
  const auto distance = reader.Read<int32_t>();
  return section.address + start + reader.offset() + distance;
}

// A stub is `adrp x16, PAGE; ldr x17, [x16, OFFSET]` and two more instructions.
std::optional<ElfAddress> SlotOfArm64Stub(const ElfSection& section, uint64_t offset) {
  for (uint64_t back = 0; back < kStubSize; back += sizeof(uint32_t)) {
    const uint64_t start = offset - offset % sizeof(uint32_t) - back;
    ByteReader reader(section.bytes, start);
    const auto adrp = reader.Read<uint32_t>();
    const auto ldr = reader.Read<uint32_t>();
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) continue;
    const int64_t pages = int64_t{static_cast<int32_t>(adrp << 8) >> 13} * 4 + ((adrp >> 29) & 3);
    const uint64_t page = (section.address.value + start) & ~uint64_t{0xfff};
    return ElfAddress{page + pages * 4096 + ((ldr >> 10) & 0xfff) * 8};
  }
  return std::nullopt;
}

std::optional<ElfAddress> SlotOfStub(const ElfFile& file, ElfAddress address) {
  for (const std::string_view name : {".plt", ".plt.sec", ".plt.got"}) {
    const ElfSection* section = file.FindSection(name);
    if (section == nullptr || address - section->address >= section->size) continue;
    const uint64_t offset = address - section->address;
    return file.machine() == Machine::kX86_64 ? SlotOfX86Stub(*section, offset)
                                              : SlotOfArm64Stub(*section, offset);
  }
  return std::nullopt;
}

// Zero for none. It searches from the end, because the many relative relocations come first.
uint64_t SymbolBoundAt(Bytes relocations, ElfAddress slot) {
  const size_t count = relocations.size() / sizeof(Elf64_Rela);
  for (size_t back = 1; back <= std::min(count, kMaxRelocations); ++back) {
    const auto entry =
        ByteReader(relocations, (count - back) * sizeof(Elf64_Rela)).Read<Elf64_Rela>();
    if (entry.r_offset == slot.value) return ELF64_R_SYM(entry.r_info);
  }
  return 0;
}

}  // namespace

std::string_view FindPltTarget(const ElfFile& file, ElfAddress address) {
  const std::optional<ElfAddress> slot = SlotOfStub(file, address);
  if (!slot) return {};
  uint64_t index = SymbolBoundAt(RelocationTable(file, DT_JMPREL, DT_PLTRELSZ), *slot);
  if (index == 0) index = SymbolBoundAt(RelocationTable(file, DT_RELA, DT_RELASZ), *slot);
  if (index == 0) return {};
  const SymbolTable table = DynamicSymbols(file);
  return table.NameAt(
      ByteReader(table.entries, index * sizeof(Elf64_Sym)).Read<Elf64_Sym>().st_name);
}

}  // namespace sonde
