// Names the stubs through which a file calls other files. Any thread may call it.
#pragma once

#include <string_view>

#include "agent/elf/elf_file.h"

namespace sonde {

// The mangled name of the function that the stub at `address` jumps to. Empty anywhere else, and
// for stubs that are bound to no symbol.
std::string_view FindPltTarget(const ElfFile& file, ElfAddress address);

}  // namespace sonde
