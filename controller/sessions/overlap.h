// Makes a process count once when a session has both the agent inside it and its host's daemon.
// Pure functions.
//
// Both record it, since either may fail, and the choice is made when the result is read. The
// embedded agent's recording counts, for it has the program's labels under every sampler, unless it
// was cut short and the daemon's is longer. Recordings are never spliced: their windows do not line
// up, so the total would not be exact.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "controller/store/session_store.h"

namespace sonde {

// As many as fit one order.
inline constexpr size_t kMaxEmbeddedPeers = 4096;

// Whether only the SDK can record it.
bool NeedsEmbeddedAgent(const SessionRequest& request);

RunRecord RunOf(const AgentRecord& agent, RunProgress progress);

// The runs of a new session.
Result<std::vector<RunRecord>> PlanRuns(const SessionRequest& request,
                                        const std::vector<AgentRecord>& agents);

// What of a run goes into its session's result.
struct RunShare {
  bool left_out = false;                   // None of its windows.
  std::vector<std::string> pids_left_out;  // Not the samples with these `pid` labels.
  bool excused = false;                    // The session can be complete without it.
  std::string reason;                      // Why anything is left out.
};

// One for each of the session's runs.
std::vector<RunShare> ShareOut(const Session& session);

}  // namespace sonde
