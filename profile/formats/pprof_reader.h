// Reads the protocol buffer of a pprof file, after any gunzipping. Any thread may call it.
#pragma once

#include "profile/formats/byte_source.h"
#include "profile/formats/read_options.h"
#include "profile/profile.h"

namespace sonde {

Result<Profile> ReadPprof(ByteSource& source, const ReadOptions& options);

}  // namespace sonde
