#include "agent/symbols/symbolizer.h"

#include <algorithm>

#include "agent/symbols/plt.h"
#include "agent/symbols/symbol_names.h"
#include "agent/symbols/symbol_table.h"

namespace sonde {
namespace {

// Past this, only the answers that the latest batch used are kept.
constexpr size_t kMostKnownBytes = 8 << 20;

}  // namespace

Symbolizer::Symbolizer(std::shared_ptr<const ElfFile> file, const EhFrameTable* eh_frame,
                       const GoFunctionTable* go_functions, FileLocation location,
                       SymbolBudget* budget)
    : file_(std::move(file)),
      eh_frame_(eh_frame),
      go_functions_(go_functions),
      location_(std::move(location)) {
  if (budget != nullptr) debug_info_.emplace(file_, eh_frame_, location_, *budget);
}

std::vector<std::vector<SourceFrame>> Symbolizer::Symbolize(std::span<const ElfAddress> addresses) {
  std::vector<std::vector<SourceFrame>> frames(addresses.size());
  std::vector<ElfAddress> native;
  for (size_t i = 0; i < addresses.size(); ++i) {
    const std::optional<GoFunction> function = GoFunctionAt(addresses[i]);
    if (function && function->has_sp_rows && !function->name.empty()) {
      frames[i] = GoFrames(*function, addresses[i]);
    } else if (const auto known = known_.find(addresses[i].value); known != known_.end()) {
      frames[i] = known->second;
    } else {
      native.push_back(addresses[i]);
    }
  }
  std::ranges::sort(native);
  native.erase(std::unique(native.begin(), native.end()), native.end());

  if (known_bytes_ > kMostKnownBytes) ForgetAllBut(addresses);
  const std::vector<std::vector<SourceFrame>> native_frames = NativeFrames(native);
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (!frames[i].empty()) continue;
    frames[i] = native_frames[std::ranges::lower_bound(native, addresses[i]) - native.begin()];
  }
  return frames;
}

std::set<std::string> Symbolizer::Notes() const {
  return debug_info_ ? debug_info_->notes() : std::set<std::string>();
}

// The function that holds an address is named by the file's own symbol where there is one, so that
// hosts with and without debug files agree.
std::vector<std::vector<SourceFrame>> Symbolizer::NativeFrames(
    std::span<const ElfAddress> sorted_addresses) {
  const auto symbols = FindFunctionNames(*file_, eh_frame_, sorted_addresses);
  DebugInfo::Answers debug;
  if (debug_info_) debug = debug_info_->Find(sorted_addresses);
  debug.by_address.resize(sorted_addresses.size());

  std::vector<std::vector<SourceFrame>> all;
  std::string_view last_symbol;
  for (size_t i = 0; i < sorted_addresses.size(); ++i) {
    DebugInfo::Answer& answer = debug.by_address[i];
    std::vector<SourceFrame> frames = std::move(answer.frames);
    SourceFrame& outer = frames.empty() ? frames.emplace_back() : frames.back();
    const std::string_view symbol = symbols[i].empty() ? answer.symbol : symbols[i];
    if (!symbol.empty()) {
      outer.name = symbol == last_symbol ? all.back().back().name : ReadableName(symbol);
    } else if (outer.name.empty()) {
      SourceFrame stand_in = FrameWithoutSymbol(sorted_addresses[i]);
      outer.name = std::move(stand_in.name);
      outer.unnamed = stand_in.unnamed;
    }
    last_symbol = symbol;
    if (debug.is_final) Remember(sorted_addresses[i], frames);
    all.push_back(std::move(frames));
  }
  return all;
}

void Symbolizer::Remember(ElfAddress address, const std::vector<SourceFrame>& frames) {
  if (!known_.emplace(address.value, frames).second) return;
  for (const SourceFrame& frame : frames) {
    known_bytes_ += sizeof frame + frame.name.size() + frame.file.size();
  }
}

void Symbolizer::ForgetAllBut(std::span<const ElfAddress> addresses) {
  const auto before = std::exchange(known_, {});
  known_bytes_ = 0;
  for (const ElfAddress address : addresses) {
    const auto known = before.find(address.value);
    if (known != before.end()) Remember(address, known->second);
  }
}

std::optional<GoFunction> Symbolizer::GoFunctionAt(ElfAddress address) const {
  return go_functions_ != nullptr ? go_functions_->Lookup(address) : std::nullopt;
}

std::vector<SourceFrame> Symbolizer::GoFrames(const GoFunction& function,
                                              ElfAddress address) const {
  std::vector<SourceFrame> frames;
  for (const GoFrame& frame : go_functions_->FramesAt(function, address)) {
    frames.push_back({.name = std::string(frame.function),
                      .file = std::string(frame.file),
                      .line = frame.line,
                      .inlined = true,
                      .is_go = true,
                      .is_go_wrapper = frame.is_wrapper});
  }
  frames.back().inlined = false;
  return frames;
}

SourceFrame Symbolizer::FrameWithoutSymbol(ElfAddress address) const {
  if (const std::string_view target = FindPltTarget(*file_, address); !target.empty()) {
    return {.name = ReadableName(target) + "@plt"};
  }
  // Go's linker lists the C functions that it links in itself.
  const std::optional<GoFunction> function = GoFunctionAt(address);
  if (function && !function->name.empty()) return {.name = ReadableName(function->name)};
  return UnnamedFrame(address);
}

// Named for where its function starts, or else its stretch of code without unwind data, so that all
// samples there share a frame.
SourceFrame Symbolizer::UnnamedFrame(ElfAddress address) const {
  ElfAddress start;
  if (eh_frame_ != nullptr) {
    const std::optional<Fde> fde = eh_frame_->Lookup(address);
    start = fde ? fde->start : eh_frame_->GapAround(address).start;
  } else if (const ElfSegment* segment = file_->SegmentAt(address)) {
    start = segment->address;
  }
  const std::string_view module =
      std::string_view(location_.path).substr(location_.path.rfind('/') + 1);
  return {.name = fmt::format("{}+{:#x}", module, start.value), .unnamed = true};
}

}  // namespace sonde
