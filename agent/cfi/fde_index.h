// The FDEs of one section, sorted by address. That is the table in .eh_frame_hdr where there is
// one. Otherwise the section is scanned once, to build an index of 8 bytes per function. Immutable
// once built, so threads may share it. Must not outlive `file`.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "agent/cfi/eh_frame_record.h"

namespace sonde {

// The methods that EhFrameTable also has mean the same.
class FdeIndex {
 public:
  // Empty when the file has no .eh_frame.
  static std::optional<FdeIndex> OfEhFrame(const ElfFile& file);
  static FdeIndex OfDebugFrame(const ElfFile& file, const ElfSection& section);

  std::optional<Fde> Lookup(ElfAddress address) const;
  void ForEachFde(ElfRange range, const std::function<void(const Fde&)>& visit) const;
  bool IsDamagedAt(ElfAddress address) const;

  // The part of `gap` around `address` that no FDE covers.
  ElfRange Narrow(ElfRange gap, ElfAddress address) const;

 private:
  // An entry of .eh_frame_hdr's table. Both are relative to `base_`, except that in .debug_frame
  // `fde` is an offset in the section.
  struct Entry {
    int32_t start;
    int32_t fde;
  };

  explicit FdeIndex(const ElfFile& file) : file_(&file) {}

  // Returns where the header says that .eh_frame is.
  std::optional<ElfAddress> UseHeader(const ElfSegment& header);
  void Scan(Bytes records, bool size_is_exact);
  FrameRecord Decode(int32_t position) const;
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
  bool has_lost_records_ = false;
  std::optional<Bytes> debug_frame_;
  std::shared_ptr<const std::vector<uint8_t>> decompressed_;
};

}  // namespace sonde
