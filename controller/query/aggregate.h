// A session's windows as one profile. Any thread may call it.
#pragma once

#include "controller/query/query.h"
#include "controller/store/session_store.h"

namespace sonde {

// Merges the committed windows, each with its refinements and its agent's labels, on our clock. A
// process that two agents recorded counts once. A note says if the session is not complete, and one
// that has failed is ErrorKind::kConflict.
Result<QueryResult> QuerySession(Store& store, const Session& session, const Query& query);

}  // namespace sonde
