// Decides whether an agent that says Hello may stay. Any thread may call it.
#pragma once

#include "controller/auth/caller.h"
#include "controller/store/fleet_store.h"

namespace sonde {

// Gives `arrival` the labels of the token that its agent joined with. A new agent is enrolled,
// takes one use of its token and gets its audit entry, all or none. A refusal is kDenied.
Status AdmitAgent(Store& store, const Caller& caller, Arrival& arrival);

// Enrols the agent of a spool that `caller` imports. To connect, it still needs a join token.
Status AdmitAbsentAgent(Store& store, const Caller& caller, const Arrival& arrival);

}  // namespace sonde
