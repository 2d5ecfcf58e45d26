// Fuzzes the pprof reader, and the gunzipping and recognition in front of it.
#include <algorithm>

#include "profile/encoding.h"
#include "profile/formats/format.h"
#include "profile/formats/pprof.h"
#include "profile/formats/pprof_reader.h"
#include "tests/fuzz/target.h"

namespace sonde {
namespace {

constexpr ReadOptions kLimits = {.max_bytes = 1 << 20, .max_frames = 512, .max_memory = 4 << 20};

void CheckError(const Error& error) {
  PROMISE(error.kind == ErrorKind::kInvalid || error.kind == ErrorKind::kLimit);
  PROMISE(std::ranges::none_of(error.message, [](unsigned char c) { return c < ' '; }));
}

// The weight of each value at each depth, which no encoding may change.
std::map<std::pair<size_t, size_t>, int64_t> Shape(const Profile& profile) {
  std::map<std::pair<size_t, size_t>, int64_t> shape;
  for (size_t stack = 0; stack < profile.stacks.size(); ++stack) {
    const size_t depth = profile.PathTo(profile.stacks[stack].leaf).size();
    PROMISE(depth <= kLimits.max_frames);
    for (size_t value = 0; value < profile.value_types.size(); ++value) {
      if (const int64_t weight = profile.ValuesOf(stack)[value]) shape[{value, depth}] += weight;
    }
  }
  return shape;
}

void CheckProfile(const Profile& profile) {
  // The decoder verifies every id, sign and sum.
  const Result<std::string> encoded = EncodeProfile(profile);
  PROMISE(encoded);
  const Result<Profile> decoded = ParseProfile(*encoded);
  PROMISE(decoded && Shape(*decoded) == Shape(profile));
  PROMISE(decoded->quality == profile.quality && decoded->value_types == profile.value_types);

  const Result<std::string> written = WritePprof(profile);
  PROMISE(written);
  const Result<Profile> again = ParseProfile(*written);
  PROMISE(again && Shape(*again) == Shape(profile));
  PROMISE(again->start == profile.start && again->end == profile.end);
  PROMISE(again->quality.samples == profile.quality.samples);
}

void Read(std::string_view bytes) {
  ByteSource whole(bytes);
  const Result<Profile> profile = ReadPprof(whole, kLimits);
  profile ? CheckProfile(*profile) : CheckError(profile.error());

  // How a pipe hands the bytes over makes no difference.
  ByteSource rest(bytes);
  ByteSource trickle([&rest](std::span<char> room) { return rest.Read(room.first(7)); });
  const Result<Profile> piped = ReadPprof(trickle, kLimits);
  PROMISE(piped.ok() == profile.ok());
  PROMISE(piped ? piped->values == profile->values
                : piped.error().message == profile.error().message);

  if (const Result<Profile> any = ParseProfile(bytes, kLimits); !any) CheckError(any.error());
}

}  // namespace
}  // namespace sonde

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  sonde::Read(sonde::AsText({data, size}));
  return 0;
}
