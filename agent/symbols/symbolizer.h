// Names addresses in one file. Building it reads nothing, and it remembers answers but nothing per
// symbol: each batch with a new address is one pass over the symbol tables and the debug files, so
// ask in few, large batches. For one thread at a time.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "agent/cfi/eh_frame_table.h"
#include "agent/elf/elf_file.h"
#include "agent/runtimes/go_function_table.h"
#include "agent/symbols/debug_info.h"
#include "agent/symbols/source_frame.h"

namespace sonde {

class Symbolizer {
 public:
  // Either table may be null. Without a budget only the file's own symbols are read. All three
  // must outlive the symbolizer.
  Symbolizer(std::shared_ptr<const ElfFile> file, const EhFrameTable* eh_frame,
             const GoFunctionTable* go_functions, FileLocation location,
             SymbolBudget* budget = nullptr);

  // For each address, at least one frame, innermost first. Addresses may repeat and be in any
  // order. They are taken as they are, so step a return address back by one first.
  std::vector<std::vector<SourceFrame>> Symbolize(std::span<const ElfAddress> addresses);

  // What kept debug files from being used, for the quality record.
  std::set<std::string> Notes() const;

 private:
  std::vector<std::vector<SourceFrame>> NativeFrames(std::span<const ElfAddress> sorted_addresses);
  void Remember(ElfAddress address, const std::vector<SourceFrame>& frames);
  void ForgetAllBut(std::span<const ElfAddress> addresses);
  std::vector<SourceFrame> GoFrames(const GoFunction& function, ElfAddress address) const;
  std::optional<GoFunction> GoFunctionAt(ElfAddress address) const;
  SourceFrame FrameWithoutSymbol(ElfAddress address) const;
  SourceFrame UnnamedFrame(ElfAddress address) const;

  std::shared_ptr<const ElfFile> file_;
  const EhFrameTable* eh_frame_;
  const GoFunctionTable* go_functions_;
  FileLocation location_;
  std::optional<DebugInfo> debug_info_;
  std::unordered_map<uint64_t, std::vector<SourceFrame>> known_;  // By address.
  size_t known_bytes_ = 0;
};

}  // namespace sonde
