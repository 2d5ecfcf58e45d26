// How far each agent has come with a refinement. Any thread may call it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "controller/store/refinement_store.h"

namespace sonde {

struct RefinedRun {
  std::string agent_id;
  std::string agent_name;
  std::string_view state;  // pending, done, unsupported (the agent is too old) or gone
  int64_t windows = 0;     // Committed, and so to be refined.
  int64_t refined = 0;
  std::string reason;  // What it waits for, or why some windows are not refined.

  bool ended() const { return state != "pending"; }
  bool complete() const { return state == "done" && refined >= windows; }
};

// One for each run that has windows or may yet get some.
Result<std::vector<RefinedRun>> ProgressOfRefinement(Store& store, const Session& session,
                                                     int64_t cut);

}  // namespace sonde
