// Finds the FDE that covers an address, by binary search of .eh_frame_hdr. Without that header,
// opening scans .eh_frame once to build an index of 8 bytes per function.
// Immutable once built, so threads may share it. Must not outlive `file`.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "agent/cfi/fde.h"
#include "agent/elf/elf_file.h"

namespace sonde {

class EhFrameTable {
 public:
  // kNotFound when the file has no .eh_frame.
  static Result<EhFrameTable> Open(const ElfFile& file);

  // Decodes only the FDE's header. Empty when `address` lies between functions.
  std::optional<Fde> Lookup(ElfAddress address) const;

  // Visits the FDEs that overlap `range`, by ascending start. Damaged ones are left out.
  void ForEachFde(ElfRange range, const std::function<void(const Fde&)>& visit) const;

  // For an address that no FDE covers: from the end of the FDE before it to the start of the one
  // after, within its segment. Always contains `address`.
  ElfRange GapAround(ElfAddress address) const;

  size_t size() const { return size_; }

 private:
  // An entry of .eh_frame_hdr's table. Both are relative to `base_`.
  struct Entry {
    int32_t start;
    int32_t fde;
  };

  explicit EhFrameTable(const ElfFile& file) : file_(&file) {}

  // Returns where the header says that .eh_frame is.
  std::optional<ElfAddress> UseHeader(const ElfSegment& header);
  void BuildIndex(ElfAddress address, Bytes records, bool size_is_exact);
  Entry EntryAt(size_t index) const;
  ElfAddress StartAt(size_t index) const;
  std::optional<Fde> FdeAt(size_t index) const;
  size_t CountStartingUpTo(ElfAddress address) const;
  std::optional<Fde> LastAmongFirst(size_t count) const;

  const ElfFile* file_;
  ElfAddress base_;
  Bytes header_entries_;
  std::vector<Entry> own_entries_;
  size_t size_ = 0;
};

}  // namespace sonde
