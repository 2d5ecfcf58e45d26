// Unpacks the compressed parts of ELF files, up to a fixed size. Any thread may call these.
#pragma once

#include <memory>
#include <string>

#include "agent/elf/elf_file.h"

namespace sonde {

// The contents of a section with the flag SHF_COMPRESSED, or of an older .zdebug one.
Result<std::string> DecompressSection(const ElfSection& section);

// The file inside .gnu_debugdata, which has the symbols that .dynsym lacks.
Result<std::shared_ptr<const ElfFile>> OpenMiniDebugInfo(const ElfSection& section);

}  // namespace sonde
