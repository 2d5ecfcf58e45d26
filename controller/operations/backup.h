// Copies a controller's database to one file, and back.
#pragma once

#include <optional>
#include <string>

#include "base/clock.h"
#include "base/result.h"

namespace sonde {

// Writes the state of one moment to `path` (mode 0600), or leaves that as it was. A controller may
// be serving from `folder`, and is not held up.
Status BackUp(const std::string& folder, const std::string& path);

// Makes the backup at `path` the database of `folder`, which no controller may be using. Returns
// where the database that was there has gone, if there was one.
Result<std::optional<std::string>> Restore(const std::string& path, const std::string& folder,
                                           WallTime now);

}  // namespace sonde
