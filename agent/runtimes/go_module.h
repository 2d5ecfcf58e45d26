// Finds the tables that the Go linker leaves for the runtime. Any thread may call these. The
// results point into the file.
#pragma once

#include <optional>

#include "agent/elf/elf_file.h"

namespace sonde {

// Looks only at headers and notes, or without section headers at the start of the data.
bool IsGoProgram(const ElfFile& file);

// Named for the first release that wrote it.
enum class GoTableFormat { kGo116, kGo118, kGo120 };

struct GoModule {
  // 19 for Go 1.19. Empty when the file does not say.
  std::optional<int> release;

  // The parts of .gopclntab.
  GoTableFormat format = GoTableFormat::kGo120;
  uint8_t instruction_size = 1;
  size_t function_count = 0;
  Bytes function_names;
  Bytes unit_files;
  Bytes file_names;
  Bytes value_tables;
  Bytes functions;
  ElfAddress functions_address;

  // From runtime.moduledata; the last two are zero where its layout is not known.
  ElfAddress text_start;
  ElfRange types;
  ElfAddress function_data;  // The base of inline trees, from Go 1.18.
};

Result<GoModule> FindGoModule(const ElfFile& file);

}  // namespace sonde
