#include "agent/cfi/fde_index.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "agent/elf/compressed_section.h"
#include "agent/elf/partition_point.h"

namespace sonde {
namespace {

// The only table encoding that linkers write: signed 32-bit offsets from the header.
constexpr uint8_t kSearchTableEncoding = 0x3b;

// An FDE that covers no code may sort after a real one with the same start.
constexpr size_t kMaxEmptyFdes = 8;

// Enough for a million functions.
constexpr size_t kMaxDecompressedSize = size_t{64} << 20;

// For all binaries together.
constexpr size_t kMaxDecompressedTotal = size_t{128} << 20;

// Null when it is damaged or too large. It counts against the total for as long as it lives.
std::shared_ptr<const std::vector<uint8_t>> DecompressWithinTotal(Bytes section) {
  static std::atomic<size_t> total = 0;
  const size_t size = ByteReader(section).Read<Elf64_Chdr>().ch_size;
  if (size > kMaxDecompressedSize) return nullptr;
  const bool fits = total.fetch_add(size) + size <= kMaxDecompressedTotal;
  auto bytes = fits ? DecompressSection(section, size) : std::nullopt;
  if (!bytes) {
    total -= size;
    return nullptr;
  }
  return {new std::vector(*std::move(bytes)), [](const std::vector<uint8_t>* held) {
            total -= held->size();
            delete held;
          }};
}

// Linkers keep the .debug_frame records of the functions that they discard, and start them at 0.
bool IsKept(const ElfFile& file, const Fde& fde) {
  const ElfSegment* segment = file.SegmentAt(fde.start);
  return fde.start.value != 0 && segment != nullptr && (segment->flags & PF_X) != 0;
}

}  // namespace

std::optional<FdeIndex> FdeIndex::OfEhFrame(const ElfFile& file) {
  FdeIndex index(file);
  const ElfSegment* header = file.FindSegment(PT_GNU_EH_FRAME);
  const std::optional<ElfAddress> records =
      header != nullptr ? index.UseHeader(*header) : std::nullopt;
  if (index.size_ != 0) return index;

  if (const ElfSection* section = file.FindSection(".eh_frame")) {
    index.base_ = section->address;
    index.has_lost_records_ = section->bytes.size() < section->size;
    index.Scan(section->bytes, /*size_is_exact=*/true);
  } else if (records) {
    index.base_ = *records;
    index.Scan(file.BytesAt(*records), /*size_is_exact=*/false);
  } else if (header == nullptr || header->file_size == 0) {
    return std::nullopt;
  }
  if (header != nullptr && header->file_size != 0 && !records && index.size_ == 0) {
    index.has_lost_records_ = true;
  }
  return index;
}

FdeIndex FdeIndex::OfDebugFrame(const ElfFile& file, const ElfSection& section) {
  FdeIndex index(file);
  const auto first = std::ranges::find(file.segments(), uint32_t{PT_LOAD}, &ElfSegment::type);
  if (first != file.segments().end()) index.base_ = first->address;
  index.debug_frame_ = section.bytes;
  index.has_lost_records_ = section.bytes.size() < section.size;
  if ((section.flags & SHF_COMPRESSED) != 0) {
    index.decompressed_ = DecompressWithinTotal(section.bytes);
    index.has_lost_records_ = !index.decompressed_;
    index.debug_frame_ = index.decompressed_ ? Bytes(*index.decompressed_) : Bytes();
  }
  index.Scan(*index.debug_frame_, /*size_is_exact=*/true);
  return index;
}

std::optional<ElfAddress> FdeIndex::UseHeader(const ElfSegment& header) {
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

void FdeIndex::Scan(Bytes records, bool size_is_exact) {
  for (ByteReader reader(records); !reader.empty() && reader.offset() <= INT32_MAX;) {
    const auto position = static_cast<int32_t>(reader.offset());
    // An empty record is the terminator, but objects that bring their own leave it in the middle.
    if (ReadEhFrameRecord(reader).empty() && !size_is_exact) break;
    const auto [fde, is_damaged] = Decode(position);
    if (is_damaged || !reader.ok()) has_lost_records_ = true;
    if (!fde || fde->start == fde->end || (debug_frame_ && !IsKept(*file_, *fde))) continue;
    const auto start = static_cast<int64_t>(fde->start - base_);
    if (!std::in_range<int32_t>(start)) continue;
    own_entries_.push_back({static_cast<int32_t>(start), position});
  }
  std::ranges::sort(own_entries_, {}, &Entry::start);
  size_ = own_entries_.size();
}

FrameRecord FdeIndex::Decode(int32_t position) const {
  return debug_frame_ ? DecodeDebugFrameRecord(file_->machine(), *debug_frame_, position)
                      : DecodeEhFrameRecord(*file_, base_ + position);
}

FdeIndex::Entry FdeIndex::EntryAt(size_t index) const {
  if (!own_entries_.empty()) return own_entries_[index];
  return ByteReader(header_entries_, index * sizeof(Entry)).Read<Entry>();
}

ElfAddress FdeIndex::StartAt(size_t index) const { return base_ + EntryAt(index).start; }

// Empty if it is damaged.
std::optional<Fde> FdeIndex::FdeAt(size_t index) const {
  std::optional<Fde> fde = Decode(EntryAt(index).fde).fde;
  if (fde && fde->start != StartAt(index)) fde.reset();
  return fde;
}

size_t FdeIndex::CountStartingUpTo(ElfAddress address) const {
  return PartitionPoint(size_, [&](size_t index) { return StartAt(index) <= address; });
}

std::optional<Fde> FdeIndex::LastAmongFirst(size_t count) const {
  for (size_t back = 1; back <= std::min(count, kMaxEmptyFdes); ++back) {
    std::optional<Fde> fde = FdeAt(count - back);
    if (fde && fde->start != fde->end) return fde;
  }
  return std::nullopt;
}

std::optional<Fde> FdeIndex::Lookup(ElfAddress address) const {
  std::optional<Fde> fde = LastAmongFirst(CountStartingUpTo(address));
  if (fde && !ElfRange{fde->start, fde->end}.Contains(address)) fde.reset();
  return fde;
}

void FdeIndex::ForEachFde(ElfRange range, const std::function<void(const Fde&)>& visit) const {
  if (range.start >= range.end) return;
  ElfAddress last_start = range.start;
  if (const std::optional<Fde> first = Lookup(range.start)) visit(*first);
  for (size_t i = CountStartingUpTo(range.start); i < size_ && StartAt(i) < range.end; ++i) {
    const std::optional<Fde> fde = FdeAt(i);
    if (!fde || fde->start == fde->end || fde->start <= last_start) continue;
    last_start = fde->start;
    visit(*fde);
  }
}

// The entry before the address would be its own. When there is none, the table itself may be lost.
bool FdeIndex::IsDamagedAt(ElfAddress address) const {
  if (has_lost_records_) return true;
  return size_ != 0 && !FdeAt(std::max<size_t>(CountStartingUpTo(address), 1) - 1);
}

ElfRange FdeIndex::Narrow(ElfRange gap, ElfAddress address) const {
  const size_t count = CountStartingUpTo(address);
  if (const std::optional<Fde> before = LastAmongFirst(count)) {
    gap.start = std::max(gap.start, std::min(before->end, address));
  }
  if (count < size_ && StartAt(count) > address) gap.end = std::min(gap.end, StartAt(count));
  return gap;
}

}  // namespace sonde
