// What the readers of text promise about any input.
#pragma once

#include <algorithm>

#include "profile/formats/text_lines.h"
#include "profile/profile.h"
#include "tests/fuzz/target.h"

namespace sonde {

inline void CheckProfile(const Profile& profile) {
  PROMISE(profile.default_value < profile.value_types.size());
  PROMISE(profile.value_types.size() <= kMaxValueTypes);
  PROMISE(profile.values.size() == profile.stacks.size() * profile.value_types.size());
  for (const Frame& frame : profile.frames) {
    PROMISE(frame.function < profile.functions.size() && frame.module < profile.modules.size());
    PROMISE(frame.file < profile.files.size());
  }
  for (NodeId node = 1; node < profile.nodes.size(); ++node) {
    PROMISE(profile.nodes[node].parent < node && profile.nodes[node].frame < profile.frames.size());
  }
  for (const Stack& stack : profile.stacks) {
    PROMISE(stack.leaf < profile.nodes.size() && stack.labels < profile.label_sets.size());
  }
  std::vector<int64_t> sums(profile.value_types.size());
  for (size_t cell = 0; cell < profile.values.size(); ++cell) {
    int64_t& sum = sums[cell % sums.size()];
    PROMISE(profile.values[cell] >= 0 && !__builtin_add_overflow(sum, profile.values[cell], &sum));
  }
  PROMISE(profile.quality.unnamed <= profile.quality.samples);
}

// `read` takes TextLines. The input comes in pieces of `piece` bytes.
template <typename Read>
Result<Profile> ReadInPieces(std::string_view bytes, size_t piece, Read read) {
  ByteSource whole(bytes);
  ByteSource pieces(
      [&](std::span<char> room) { return whole.Read(room.first(std::min(piece, room.size()))); });
  SONDE_ASSIGN(ByteSource::Pull pull, AsUtf8(pieces));
  ByteSource text(std::move(pull));
  TextLines lines(text);
  return read(lines);
}

// The result is sound, and does not depend on how the bytes arrive.
template <typename Read>
Result<Profile> ReadWithPromises(std::string_view bytes, Read read) {
  constexpr size_t kSmallPiece = 7;
  Result<Profile> profile = ReadInPieces(bytes, SIZE_MAX, read);
  const Result<Profile> again = ReadInPieces(bytes, kSmallPiece, read);
  PROMISE(profile.ok() == again.ok());
  if (!profile) {
    const Error& error = profile.error();
    PROMISE(error.kind == ErrorKind::kInvalid || error.kind == ErrorKind::kLimit);
    PROMISE(std::ranges::none_of(error.message, [](unsigned char c) { return c < ' '; }));
    return profile;
  }
  CheckProfile(*profile);
  PROMISE(profile->values == again->values && profile->quality == again->quality);
  return profile;
}

}  // namespace sonde
