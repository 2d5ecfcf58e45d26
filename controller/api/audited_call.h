// Writes the audit entry of a request. Any thread may call it.
#pragma once

#include "controller/api/routes.h"

namespace sonde {

// Stores the entry before anything is done, so that no crash leaves a change without one, and has
// the call's answer fill in the outcome. If this fails, the call must not go ahead.
Status BeginAudit(const Route& route, Call& call);

}  // namespace sonde
