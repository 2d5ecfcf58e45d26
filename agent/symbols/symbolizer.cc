#include "agent/symbols/symbolizer.h"

#include <algorithm>

#include "agent/symbols/plt.h"
#include "agent/symbols/symbol_names.h"
#include "agent/symbols/symbol_table.h"

namespace sonde {

Symbolizer::Symbolizer(std::shared_ptr<const ElfFile> file, const EhFrameTable* eh_frame,
                       const GoFunctionTable* go_functions, FileLocation location)
    : file_(std::move(file)),
      eh_frame_(eh_frame),
      go_functions_(go_functions),
      location_(std::move(location)) {}

std::vector<std::vector<SourceFrame>> Symbolizer::Symbolize(std::span<const ElfAddress> addresses) {
  std::vector<std::vector<SourceFrame>> frames(addresses.size());
  std::vector<ElfAddress> native;
  for (size_t i = 0; i < addresses.size(); ++i) {
    const std::optional<GoFunction> function = GoFunctionAt(addresses[i]);
    if (function && function->has_sp_rows && !function->name.empty()) {
      frames[i] = GoFrames(*function, addresses[i]);
    } else {
      native.push_back(addresses[i]);
    }
  }
  std::ranges::sort(native);
  native.erase(std::unique(native.begin(), native.end()), native.end());

  const std::vector<std::string_view> symbols = FindFunctionNames(*file_, eh_frame_, native);
  std::vector<SourceFrame> native_frames;
  for (size_t i = 0; i < native.size(); ++i) {
    if (symbols[i].empty()) {
      native_frames.push_back(FrameWithoutSymbol(native[i]));
    } else if (i > 0 && symbols[i] == symbols[i - 1]) {
      native_frames.push_back(native_frames.back());
    } else {
      native_frames.push_back({.name = ReadableName(symbols[i])});
    }
  }
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (!frames[i].empty()) continue;
    frames[i] = {native_frames[std::ranges::lower_bound(native, addresses[i]) - native.begin()]};
  }
  return frames;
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
