// The gzipped protocol buffer that `go tool pprof` reads. Pure functions.
#pragma once

#include <string>

#include "base/result.h"
#include "profile/profile.h"

namespace sonde {

// With every value and label. Addresses are ELF addresses, so each mapping starts at 0.
Result<std::string> WritePprof(const Profile& profile);

}  // namespace sonde
