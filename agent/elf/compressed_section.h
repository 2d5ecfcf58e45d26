// Reads a section with the flag SHF_COMPRESSED. Any thread may call it.
#pragma once

#include <optional>
#include <vector>

#include "base/byte_reader.h"

namespace sonde {

// Empty when it is damaged, is in neither zlib's format nor zstd's, or would exceed `max_size`.
std::optional<std::vector<uint8_t>> DecompressSection(Bytes section, size_t max_size);

}  // namespace sonde
