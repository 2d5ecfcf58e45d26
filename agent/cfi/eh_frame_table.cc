#include "agent/cfi/eh_frame_table.h"

#include <algorithm>
#include <mutex>

namespace sonde {
namespace {

// Whether `gap` holds only the bytes of fillers and no-ops, which make no call, jump or return.
bool IsPadding(const ElfFile& file, ElfRange gap) {
  using namespace std::string_view_literals;
  constexpr uint64_t kLongestPadding = 4096;
  const std::string_view fillers = file.machine() == Machine::kX86_64
                                       ? "\x00\x0f\x1f\x2e\x40\x44\x66\x80\x84\x90\xcc"sv
                                       : "\x00\x03\x1f\x20\xd5"sv;
  const uint64_t size = gap.end - gap.start;
  const std::string_view code = AsText(file.BytesAt(gap.start)).substr(0, size);
  return size <= kLongestPadding && code.size() == size &&
         code.find_first_not_of(fillers) == std::string_view::npos;
}

}  // namespace

struct EhFrameTable::LazyIndex {
  const ElfSection* section = nullptr;
  std::once_flag once;
  std::optional<FdeIndex> index;
};

Result<EhFrameTable> EhFrameTable::Open(const ElfFile& file) {
  EhFrameTable table(file);
  table.eh_frame_ = FdeIndex::OfEhFrame(file);
  const ElfSection* section = file.FindSection(".debug_frame");
  // Go's linker writes one from the function table, which says more and needs no decompressing.
  if (section != nullptr && file.FindSection(".go.buildinfo") == nullptr) {
    table.debug_frame_ = std::make_shared<LazyIndex>();
    table.debug_frame_->section = section;
  }
  if (!table.eh_frame_ && !table.debug_frame_) {
    return Fail(ErrorKind::kNotFound, "the file has no .eh_frame or .debug_frame");
  }
  return table;
}

const FdeIndex* EhFrameTable::DebugFrame() const {
  if (!debug_frame_) return nullptr;
  LazyIndex& lazy = *debug_frame_;
  std::call_once(lazy.once, [&] { lazy.index = FdeIndex::OfDebugFrame(*file_, *lazy.section); });
  return &*lazy.index;
}

std::optional<Fde> EhFrameTable::Lookup(ElfAddress address) const {
  std::optional<Fde> fde = eh_frame_ ? eh_frame_->Lookup(address) : std::nullopt;
  if (!fde && debug_frame_) fde = DebugFrame()->Lookup(address);
  return fde;
}

void EhFrameTable::ForEachFde(ElfRange range, const std::function<void(const Fde&)>& visit) const {
  ElfAddress covered = range.start;
  const auto fill_gap = [&](ElfAddress end) {
    if (!debug_frame_ || covered >= end) return;
    // The whole gap is judged, since the part of a function within `range` may look like padding.
    if (eh_frame_ && IsPadding(*file_, eh_frame_->Narrow({{0}, {UINT64_MAX}}, covered))) return;
    DebugFrame()->ForEachFde({covered, end}, [&](const Fde& fde) {
      if (fde.start >= covered || covered == range.start) visit(fde);
    });
  };
  if (eh_frame_) {
    eh_frame_->ForEachFde(range, [&](const Fde& fde) {
      fill_gap(fde.start);
      visit(fde);
      covered = std::max(covered, fde.end);
    });
  }
  fill_gap(range.end);
}

ElfRange EhFrameTable::GapAround(ElfAddress address) const {
  ElfRange gap = {{0}, {UINT64_MAX}};
  if (const ElfSegment* segment = file_->SegmentAt(address)) {
    gap = {segment->address, segment->address + segment->memory_size};
  }
  if (eh_frame_) gap = eh_frame_->Narrow(gap, address);
  return debug_frame_ ? DebugFrame()->Narrow(gap, address) : gap;
}

bool EhFrameTable::IsDamagedAt(ElfAddress address) const {
  return (eh_frame_ && eh_frame_->IsDamagedAt(address)) ||
         (debug_frame_ && DebugFrame()->IsDamagedAt(address));
}

}  // namespace sonde
