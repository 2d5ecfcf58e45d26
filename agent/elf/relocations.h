// Reads pointers in a file's data as they would be if it were loaded at its own addresses. lld and
// mold leave them zero in position-independent files, with the value in a relocation.
// Immutable once built, so threads may share it. Must not outlive `file`.
#pragma once

#include "agent/elf/elf_file.h"

namespace sonde {

class Relocations {
 public:
  explicit Relocations(const ElfFile& file);

  // Zero when there is none.
  ElfAddress PointerAt(ElfAddress address) const;

 private:
  const ElfFile* file_;
  Bytes relative_;  // Those linkers put these first, sorted by address.
};

// The table of Elf64_Rela that two dynamic entries give the address and the size of, or empty.
Bytes RelocationTable(const ElfFile& file, int64_t address_tag, int64_t size_tag);

}  // namespace sonde
