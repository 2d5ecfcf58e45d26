#include "profile/formats/read_options.h"

#include "profile/value_text.h"

namespace sonde {

Status ReadOptions::CheckFrames(size_t frames) const {
  if (frames <= max_frames) return {};
  return Fail(ErrorKind::kLimit,
              "a stack passes the limit of {} frames; record with a lower stack depth", max_frames);
}

Status ReadOptions::CheckMemory(size_t bytes) const {
  if (bytes <= max_memory) return {};
  return Fail(
      ErrorKind::kLimit,
      "its stacks, names and labels pass the limit of {} of memory; record less, or split it",
      FormatWeight(max_memory, "bytes"));
}

}  // namespace sonde
