// Reads the output of `perf script`. Any thread may call it.
#pragma once

#include "profile/formats/read_options.h"
#include "profile/formats/text_lines.h"
#include "profile/profile.h"

namespace sonde {

// Each event gives two values: the sum of its periods, and its number of samples. That number is
// `samples` for the default event, which the quality record describes, and EVENT_samples otherwise.
Result<Profile> ReadPerfScript(TextLines& lines, const ReadOptions& options);

}  // namespace sonde
