// A session's windows as one profile. Any thread may call it.
#pragma once

#include "controller/store/session_store.h"
#include "profile/profile.h"
#include "profile/selector.h"

namespace sonde {

// Merges the committed windows one at a time, each with its agent's labels and on our clock. Agents
// whose labels rule out `where` are not read, so they cost no time, blur no bound and add nothing
// to the quality; the caller still applies `where` to the samples. A process that two agents
// recorded counts once. A note says if the session is not complete, and one that has failed is
// ErrorKind::kConflict.
Result<Profile> Aggregate(Store& store, const Session& session, const Selector& where);

}  // namespace sonde
