// Names addresses in one file. Building it reads nothing, and it keeps nothing per symbol: each
// batch is one pass over the symbol tables, so ask in few, large batches. For one thread at a time.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "agent/cfi/eh_frame_table.h"
#include "agent/elf/elf_file.h"
#include "agent/runtimes/go_function_table.h"

namespace sonde {

// Text comes from the file, so it may hold any bytes.
struct SourceFrame {
  std::string name;
  std::string file;   // Empty when unknown.
  uint32_t line = 0;  // Zero when unknown.
  bool inlined = false;
  bool is_go = false;
  // Generated code, which Go's own tracebacks leave out unless it is the leaf.
  bool is_go_wrapper = false;
  bool unnamed = false;  // `name` is like libfoo.so+0x1a40.
};

// Where a file is for the process that maps it.
struct FileLocation {
  std::string path;
  int root_fd = -1;  // That process's root folder, if known. Borrowed for the symbolizer's life.
};

class Symbolizer {
 public:
  // Either table may be null. They must outlive the symbolizer.
  Symbolizer(std::shared_ptr<const ElfFile> file, const EhFrameTable* eh_frame,
             const GoFunctionTable* go_functions, FileLocation location);

  // For each address, at least one frame, innermost first. Addresses may repeat and be in any
  // order. They are taken as they are, so step a return address back by one first.
  std::vector<std::vector<SourceFrame>> Symbolize(std::span<const ElfAddress> addresses);

 private:
  std::vector<SourceFrame> GoFrames(const GoFunction& function, ElfAddress address) const;
  std::optional<GoFunction> GoFunctionAt(ElfAddress address) const;
  SourceFrame FrameWithoutSymbol(ElfAddress address) const;
  SourceFrame UnnamedFrame(ElfAddress address) const;

  std::shared_ptr<const ElfFile> file_;
  const EhFrameTable* eh_frame_;
  const GoFunctionTable* go_functions_;
  FileLocation location_;
};

}  // namespace sonde
