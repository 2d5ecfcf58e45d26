// Fuzzes the reader of `perf script` output, and the choice between it and folded text.
#include "profile/formats/perf_script.h"
#include "profile/formats/text_reading.h"
#include "tests/fuzz/text_promises.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sonde;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const Result<Profile> profile = ReadWithPromises(
      bytes, [](TextLines& lines) { return ReadPerfScript(lines, {.max_frames = 256}); });
  if (profile) {
    const Result<size_t> count = profile->FindValue("samples");
    PROMISE(count && static_cast<uint64_t>(profile->Total(*count)) == profile->quality.samples);
  }
  ByteSource source(bytes);
  if (const Result<Profile> either = ReadText(source, {})) CheckProfile(*either);
  return 0;
}
