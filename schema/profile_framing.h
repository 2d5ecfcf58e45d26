// The bytes around a profile's FlatBuffer: a magic number, a version, and one zstd frame. Pure
// functions; any thread may call them.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace sonde {

bool HasProfileMagic(std::string_view bytes);

Result<std::string> FrameProfile(std::string_view flatbuffer);

// The FlatBuffer inside, of at most `limit` bytes, once it has passed the verifier. What its
// numbers mean is still to be checked. Errors are ErrorKind::kInvalid or kLimit.
Result<std::string> UnframeProfile(std::string_view bytes, size_t limit);

}  // namespace sonde
