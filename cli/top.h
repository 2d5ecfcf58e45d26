// The table of sonde top, for the commands that print one. For the main thread.
#pragma once

#include "base/result.h"
#include "profile/view.h"

namespace sonde {

// Prints `rows` functions, or all for 0 or as JSON, and then the quality summary.
Status PrintTop(const Profile& profile, View view, bool json, int64_t rows);

}  // namespace sonde
