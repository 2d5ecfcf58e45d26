// Finds the files that hold a binary's symbols and DWARF. The profiled process controls its own
// file system, so no link is followed out of its root, only /usr/lib/debug is tried outside it, and
// only stored, regular files are opened. For one thread at a time.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/elf/elf_file.h"

namespace sonde {

// Where a file is for the process that maps it.
struct FileLocation {
  std::string path;
  int root_fd = -1;  // That process's root folder, if known. Borrowed for the symbolizer's life.
};

struct DebugFiles {
  // Each may be null.
  std::shared_ptr<const ElfFile> symbols;  // Has a symbol table beyond the binary's own.
  std::shared_ptr<const ElfFile> dwarf;
  std::shared_ptr<const ElfFile> shared_dwarf;  // What dwz moved out of `dwarf`.

  std::string wanted_build_id;  // Of a missing file, which a server may have.
  std::vector<std::string> notes;
};

// `downloads` has paths under our own root, by build id.
DebugFiles FindDebugFiles(const std::shared_ptr<const ElfFile>& binary,
                          const FileLocation& location,
                          const std::map<std::string, std::string>& downloads);

}  // namespace sonde
