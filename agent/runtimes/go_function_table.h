// Reads .gopclntab, where Go 1.17 and later keep each function's extent, name, frame sizes, lines
// and inlined calls, even when stripped. Nothing is converted up front.
// Immutable once built, so threads may share it. Must not outlive `file`.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "agent/elf/elf_file.h"
#include "agent/elf/relocations.h"
#include "agent/runtimes/go_module.h"

namespace sonde {

struct GoFunction {
  ElfAddress entry;
  ElfAddress end;  // The next function's entry, so padding is included.
  std::string_view name;
  bool is_top_frame = false;  // TOPFRAME: a stack ends here.
  bool writes_sp = false;     // SPWRITE: it moves the stack pointer in ways that its rows omit.
  bool is_assembly = false;   // ASM; known from Go 1.18.
  bool is_wrapper = false;    // Generated code that Go's own tracebacks leave out.
  // False for C functions that the linker listed here, which need their CFI instead.
  bool has_sp_rows = false;
  uint64_t record = 0;  // Where the table describes it.
};

// On x86-64 the return address is at sp + sp_delta. On arm64 the caller's sp is sp + sp_delta.
struct GoSpRow {
  ElfAddress start;
  ElfAddress end;
  int32_t sp_delta = 0;
};

struct GoFrame {
  std::string_view function;
  std::string_view file;
  uint32_t line = 0;
  bool is_wrapper = false;
};

class GoFunctionTable {
 public:
  // kNotFound, quickly, when `file` is not Go (see IsGoProgram).
  static Result<GoFunctionTable> Open(const ElfFile& file);

  const ElfFile& file() const { return *file_; }
  const GoModule& module() const { return module_; }
  // From the first function's entry to the last one's end.
  ElfRange text() const { return text_; }

  std::optional<GoFunction> Lookup(ElfAddress address) const;

  // Visits the functions that overlap `range`, by ascending entry.
  void ForEachFunction(ElfRange range, const std::function<void(const GoFunction&)>& visit) const;

  // A linear search, though the runtime's functions come early. An ABI wrapper has the name of the
  // function that it wraps, and is given only if that is missing.
  std::optional<GoFunction> FindByName(std::string_view name) const;

  // Rows ascend without holes from the entry, and stop where the padding begins.
  void ForEachSpRow(const GoFunction& function,
                    const std::function<void(const GoSpRow&)>& visit) const;
  std::optional<int32_t> SpDeltaAt(const GoFunction& function, ElfAddress address) const;

  // Innermost first: all but the last were inlined. Never empty.
  std::vector<GoFrame> FramesAt(const GoFunction& function, ElfAddress address) const;

 private:
  struct Record;

  GoFunctionTable(const ElfFile& file, const GoModule& module);

  ElfAddress EntryAt(size_t index) const;
  uint64_t RecordOffsetAt(size_t index) const;
  size_t CountStartingUpTo(ElfAddress address) const;
  std::optional<GoFunction> FunctionAt(size_t index) const;
  Record ReadRecord(uint64_t offset) const;
  std::optional<int32_t> ValueAt(uint32_t table, const GoFunction& function,
                                 ElfAddress address) const;
  Bytes InlineTree(const Record& record) const;
  bool IsWrapper(uint8_t id) const { return id != 0 && id == wrapper_id_; }

  const ElfFile* file_;
  Relocations relocations_;
  GoModule module_;
  ElfRange text_;
  uint8_t wrapper_id_ = 0;  // The funcID of wrappers, which changes between releases.
};

}  // namespace sonde
