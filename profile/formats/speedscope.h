// speedscope's JSON file format. A pure function.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "profile/profile.h"

namespace sonde {

// The default value, as one sampled profile for each group of `by`, the heaviest first.
Result<std::string> WriteSpeedscope(const Profile& profile, const std::vector<std::string>& by);

}  // namespace sonde
