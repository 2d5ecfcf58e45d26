// Counts something of each window of a session, where no merged tree is needed. One thread at a
// time.
#pragma once

#include "controller/query/query.h"
#include "controller/store/window_store.h"

namespace sonde {

class Store;

class WindowTally {
 public:
  virtual ~WindowTally() = default;

  // `profile` is what a merge would take of the window. A run's windows come together, the latest
  // first, and all but that one are `superseded`.
  virtual void Add(const WindowRecord& record, const Profile& profile, bool superseded) = 0;

  // Roughly the memory that it holds.
  virtual size_t Bytes() const = 0;
};

// As QuerySession, but the windows go to `tally`, and the result has only the notes. An import is
// one window, at the instant of its import.
Result<QueryResult> TallySession(Store& store, const Session& session, const Query& query,
                                 WindowTally& tally);

}  // namespace sonde
