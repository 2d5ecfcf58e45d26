// Reads a profile that is text. Any thread may call it.
#pragma once

#include "profile/formats/byte_source.h"
#include "profile/formats/folded_unit.h"
#include "profile/formats/read_options.h"
#include "profile/profile.h"

namespace sonde {

// Tells folded stacks from `perf script` output by content. An error names its line, and so does
// the quality note for a line that was skipped.
Result<Profile> ReadText(ByteSource& source, const ReadOptions& options,
                         FoldedUnit unit = FoldedUnit::kUnknown);

}  // namespace sonde
