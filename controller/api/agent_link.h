// The controller's end of the protocol in schema/link_message.h, for one connection.
#pragma once

#include <memory>

#include "controller/api/services.h"
#include "controller/auth/caller.h"
#include "net/server.h"

namespace sonde {

// `caller` has a join token or an enrolled agent's. `services` must outlive the handler's calls.
std::shared_ptr<WebSocketHandler> MakeAgentLink(Services& services, Caller caller);

}  // namespace sonde
