// What a profile knows of the samples behind its weights.
#pragma once

#include <optional>

#include "profile/profile.h"

namespace sonde {

// Notes of a merge whose inputs did not all know as much. They are stored in files, and looked for
// by their text: do not reword them.
inline constexpr char kPartlyCounted[] =
    "only some of the merged profiles count their samples, so the number of samples is unknown";
inline constexpr char kPartlyImported[] =
    "some of the merged profiles were imported, and may not count lost or incomplete samples";

// The column that counts the samples of `value`.
std::optional<size_t> CountColumn(const Profile& profile, size_t value);

}  // namespace sonde
