// The gzip format, in both directions.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "profile/formats/byte_source.h"

namespace sonde {

Result<std::string> Gzip(std::string_view bytes);

// The content of the members that make up the rest of `source`, with their checksums verified. Must
// not outlive it.
ByteSource Gunzipped(ByteSource& source);

// Whether `bytes` start as a member does.
inline bool IsGzipped(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

}  // namespace sonde
