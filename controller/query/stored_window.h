// A window as the store has it, with its refinements. Any thread may call these.
#pragma once

#include <string>
#include <vector>

#include "controller/store/refinement_store.h"
#include "profile/graft.h"

namespace sonde {

struct StoredWindow {
  std::vector<Cut> cuts;
  Profile profile;  // Their graft, on our clock.
};

// `refinements` are those of its session, and `wanted` is as for Graft. A refinement that cannot be
// used is left out with a note.
Result<StoredWindow> ReadStoredWindow(Store& store, const WindowRecord& window,
                                      const std::vector<RefinementRecord>& refinements,
                                      const CallSite& wanted);

// Leaves out the samples with these `pid` labels. Totals stay exact, as a cut keeps them for each
// label set.
Result<Profile> WithoutProcesses(Profile rest, const std::vector<std::string>& pids);

}  // namespace sonde
