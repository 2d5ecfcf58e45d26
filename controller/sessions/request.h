// What a session may ask for. Whether an agent can do it is for that agent to say.
#pragma once

#include "base/result.h"
#include "controller/store/session_store.h"

namespace sonde {

// An error is ErrorKind::kInvalid, and names the field and its limit.
Status CheckRequest(const SessionRequest& request);

}  // namespace sonde
