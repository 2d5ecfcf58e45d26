// Numbers of bytes as people write them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace sonde {

// Reads "5MiB", "2GB", "1.5 GiB" or "100B". The units are B, kB to TB (powers of 1,000) and KiB to
// TiB (of 1,024). Only zero needs none, so that a forgotten unit cannot make a limit tiny.
Result<int64_t> ParseSize(std::string_view text);

// For people, so rounded: "512 B", "1.5 MiB".
std::string FormatSize(int64_t bytes);

}  // namespace sonde
