// Turns a call tree over. A pure function.
#pragma once

#include "base/result.h"
#include "profile/profile.h"

namespace sonde {

// Each stack then starts at its innermost frame, and an [incomplete] ends it. The innermost frame
// of a stack that ends in [other] is unknown, so its weight goes to an [other] under the root.
// Fails with ErrorKind::kLimit past `max_nodes`, which counts each line and address.
Result<Profile> Invert(Profile profile, size_t max_nodes);

}  // namespace sonde
