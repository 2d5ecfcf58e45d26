// Decides on a request from its head: who sends it, which route it means, and whether they may.
// Any thread may call it.
#pragma once

#include "controller/api/services.h"
#include "net/server.h"

namespace sonde {

// `services` must outlive the handlers that this returns.
Admission Admit(Services& services, const HttpRequest& head);

}  // namespace sonde
