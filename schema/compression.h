// zstd for bytes that come from anywhere. Pure functions; any thread may call them.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace sonde {

// One zstd frame that states its size and ends in a checksum.
Result<std::string> Compress(std::string_view bytes);

// Takes exactly one such frame. A stated size past `limit` is ErrorKind::kLimit, at once; any other
// error is kInvalid. Memory grows only with what the frame really holds.
Result<std::string> Decompress(std::string_view frame, size_t limit);

}  // namespace sonde
