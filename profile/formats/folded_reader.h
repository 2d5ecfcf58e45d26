// Reads folded stacks. Any thread may call it.
#pragma once

#include "profile/formats/folded_unit.h"
#include "profile/formats/read_options.h"
#include "profile/formats/text_lines.h"
#include "profile/profile.h"

namespace sonde {

// A line that cannot be a stack is skipped, with a note. One whose weight would be lost or guessed
// is an error.
Result<Profile> ReadFolded(TextLines& lines, const ReadOptions& options, FoldedUnit unit);

}  // namespace sonde
