// Searches .symtab and .dynsym. Any thread may call these. Names point into the file.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "agent/cfi/eh_frame_table.h"
#include "agent/elf/elf_file.h"

namespace sonde {

struct SymbolTable {
  Bytes entries;  // Elf64_Sym
  Bytes names;

  // Without its version. Empty if damaged.
  std::string_view NameAt(uint32_t offset) const;
};

// Found through the dynamic segment when there are no section headers. May be empty.
SymbolTable DynamicSymbols(const ElfFile& file);

// The mangled name of the function that holds each of `sorted_addresses`, or an empty one. It takes
// one pass over the symbols, and memory only for the addresses. `eh_frame` may be null; it shows
// where functions end whose symbols have no size.
std::vector<std::string_view> FindFunctionNames(const ElfFile& file, const EhFrameTable* eh_frame,
                                                std::span<const ElfAddress> sorted_addresses);

}  // namespace sonde
