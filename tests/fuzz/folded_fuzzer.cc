// Fuzzes the reader of folded stacks, which anyone may have made.
#include "profile/formats/folded_reader.h"
#include "tests/fuzz/text_promises.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sonde;
  const auto unit = static_cast<FoldedUnit>(size % 4);
  const Result<Profile> profile = ReadWithPromises(
      {reinterpret_cast<const char*>(data), size},
      [unit](TextLines& lines) { return ReadFolded(lines, {.max_frames = 256}, unit); });
  if (!profile) return 0;
  const uint64_t samples = unit == FoldedUnit::kSamples ? profile->Total() : 0;
  PROMISE(profile->quality.samples == samples);
  return 0;
}
