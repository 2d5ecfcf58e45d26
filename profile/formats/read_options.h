// The limits on reading a file that anyone may have made. A value.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/result.h"
#include "profile/formats/folded_unit.h"

namespace sonde {

// Past any of them, reading stops at once with ErrorKind::kLimit.
struct ReadOptions {
  uint64_t max_bytes = uint64_t{2} << 30;  // Decompressed.
  size_t max_frames = 65'536;              // In one stack, counting inline frames.
  // What a reader may hold, as ProfileBuilder::Bytes counts. Growing tables briefly take more.
  size_t max_memory = size_t{1} << 30;

  FoldedUnit folded_unit = FoldedUnit::kUnknown;

  Status CheckFrames(size_t frames) const;
  Status CheckMemory(size_t bytes) const;
};

}  // namespace sonde
