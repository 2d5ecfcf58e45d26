#include "agent/cfi/eh_frame_table.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <utility>

#include "agent/cfi/eh_frame_record.h"
#include "agent/elf/partition_point.h"

namespace sonde {
namespace {

// The only table encoding that linkers write: signed 32-bit offsets from the header.
constexpr uint8_t kSearchTableEncoding = 0x3b;

// An FDE that covers no code may sort after a real one with the same start.
constexpr size_t kMaxEmptyFdes = 8;

}  // namespace

Result<EhFrameTable> EhFrameTable::Open(const ElfFile& file) {
  EhFrameTable table(file);
  const ElfSegment* header = file.FindSegment(PT_GNU_EH_FRAME);
  const std::optional<ElfAddress> records =
      header != nullptr ? table.UseHeader(*header) : std::nullopt;
  if (table.size_ != 0) return table;

  if (const ElfSection* section = file.FindSection(".eh_frame")) {
    table.BuildIndex(section->address, section->bytes, /*size_is_exact=*/true);
  } else if (records) {
    table.BuildIndex(*records, file.BytesAt(*records), /*size_is_exact=*/false);
  } else {
    return Fail(ErrorKind::kNotFound, "the file has no .eh_frame");
  }
  return table;
}

std::optional<ElfAddress> EhFrameTable::UseHeader(const ElfSegment& header) {
  ByteReader reader(header.bytes);
  const auto [version, pointer_encoding, count_encoding, table_encoding] =
      reader.Read<std::array<uint8_t, 4>>();
  const ElfAddress records = ReadEncodedPointer(reader, pointer_encoding, header.address);
  if (version != 1 || !reader.ok()) return std::nullopt;
  const uint64_t count = ReadEncodedPointer(reader, count_encoding, header.address).value;
  if (table_encoding == kSearchTableEncoding && count <= reader.remaining() / sizeof(Entry)) {
    base_ = header.address;
    header_entries_ = reader.ReadBytes(count * sizeof(Entry));
    size_ = count;
  }
  return records;
}

void EhFrameTable::BuildIndex(ElfAddress address, Bytes records, bool size_is_exact) {
  base_ = address;
  for (ByteReader reader(records); !reader.empty() && reader.offset() <= INT32_MAX;) {
    const size_t offset = reader.offset();
    // An empty record is the terminator, but objects that bring their own leave it in the middle.
    if (ReadEhFrameRecord(reader).empty() && !size_is_exact) break;
    const std::optional<Fde> fde = ReadFde(*file_, address + offset);
    if (!fde) continue;
    const auto start = static_cast<int64_t>(fde->start - base_);
    if (!std::in_range<int32_t>(start)) continue;
    own_entries_.push_back({static_cast<int32_t>(start), static_cast<int32_t>(offset)});
  }
  std::ranges::sort(own_entries_, {}, &Entry::start);
  size_ = own_entries_.size();
}

EhFrameTable::Entry EhFrameTable::EntryAt(size_t index) const {
  if (!own_entries_.empty()) return own_entries_[index];
  return ByteReader(header_entries_, index * sizeof(Entry)).Read<Entry>();
}

ElfAddress EhFrameTable::StartAt(size_t index) const { return base_ + EntryAt(index).start; }

std::optional<Fde> EhFrameTable::FdeAt(size_t index) const {
  std::optional<Fde> fde = ReadFde(*file_, base_ + EntryAt(index).fde);
  if (fde && fde->start != StartAt(index)) fde.reset();
  return fde;
}

size_t EhFrameTable::CountStartingUpTo(ElfAddress address) const {
  return PartitionPoint(size_, [&](size_t index) { return StartAt(index) <= address; });
}

std::optional<Fde> EhFrameTable::LastAmongFirst(size_t count) const {
  for (size_t back = 1; back <= std::min(count, kMaxEmptyFdes); ++back) {
    if (std::optional<Fde> fde = FdeAt(count - back)) return fde;
  }
  return std::nullopt;
}

std::optional<Fde> EhFrameTable::Lookup(ElfAddress address) const {
  std::optional<Fde> fde = LastAmongFirst(CountStartingUpTo(address));
  if (fde && !ElfRange{fde->start, fde->end}.Contains(address)) fde.reset();
  return fde;
}

void EhFrameTable::ForEachFde(ElfRange range, const std::function<void(const Fde&)>& visit) const {
  if (range.start >= range.end) return;
  ElfAddress last_start = range.start;
  if (const std::optional<Fde> first = Lookup(range.start)) visit(*first);
  for (size_t i = CountStartingUpTo(range.start); i < size_ && StartAt(i) < range.end; ++i) {
    const std::optional<Fde> fde = FdeAt(i);
    if (!fde || fde->start <= last_start) continue;
    last_start = fde->start;
    visit(*fde);
  }
}

ElfRange EhFrameTable::GapAround(ElfAddress address) const {
  ElfRange gap = {{0}, {UINT64_MAX}};
  if (const ElfSegment* segment = file_->SegmentAt(address)) {
    gap = {segment->address, segment->address + segment->memory_size};
  }
  const size_t count = CountStartingUpTo(address);
  if (const std::optional<Fde> before = LastAmongFirst(count)) {
    gap.start = std::max(gap.start, std::min(before->end, address));
  }
  if (count < size_ && StartAt(count) > address) gap.end = std::min(gap.end, StartAt(count));
  return gap;
}

}  // namespace sonde
