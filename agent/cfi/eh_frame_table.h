// Finds the FDE that covers an address: in .eh_frame, or else in .debug_frame, which is read only
// once .eh_frame has missed. Threads may share it. Must not outlive `file`, nor an FDE the table.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "agent/cfi/fde_index.h"
#include "agent/elf/elf_file.h"

namespace sonde {

class EhFrameTable {
 public:
  // kNotFound when the file has neither section.
  static Result<EhFrameTable> Open(const ElfFile& file);

  // Decodes only the FDE's header. Empty when `address` lies between functions.
  std::optional<Fde> Lookup(ElfAddress address) const;

  // Visits the FDEs that overlap `range`, by ascending start. Damaged ones are left out.
  void ForEachFde(ElfRange range, const std::function<void(const Fde&)>& visit) const;

  // For an address that no FDE covers: from the end of the FDE before it to the start of the one
  // after, within its segment. Always contains `address`.
  ElfRange GapAround(ElfAddress address) const;

  // For an address that no FDE covers: whether one that cannot be read may have.
  bool IsDamagedAt(ElfAddress address) const;

 private:
  struct LazyIndex;

  explicit EhFrameTable(const ElfFile& file) : file_(&file) {}

  // Null when there is none.
  const FdeIndex* DebugFrame() const;

  const ElfFile* file_;
  std::optional<FdeIndex> eh_frame_;
  std::shared_ptr<LazyIndex> debug_frame_;
};

}  // namespace sonde
