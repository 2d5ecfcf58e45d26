// The parts of a controller, which its routes and links work with. Each is safe for any thread.
#pragma once

#include <string>

#include "controller/auth/credentials.h"
#include "controller/fleet/registry.h"
#include "controller/sessions/sessions.h"
#include "controller/sessions/uploads.h"
#include "controller/store/session_store.h"

namespace sonde {

struct Services {
  // `pin` is that of the controller's authority.
  Services(Store& state, std::string pin) : store(state), credentials(state, std::move(pin)) {}

  Store& store;
  Credentials credentials;
  Registry registry{store};
  Sessions sessions{store, registry};
  Uploads uploads{store};
};

}  // namespace sonde
