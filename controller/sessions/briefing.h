// Decides which of its runs an agent is told of, and how. Pure.
#pragma once

#include <vector>

#include "controller/fleet/connection.h"
#include "controller/store/session_store.h"

namespace sonde {

// An agent that returns with days of its own runs is not sent them all back.
inline constexpr size_t kMaxAdoptedOrders = 64;

// Fills `room` bytes of a Wanted from the agent's unfinished `runs`, oldest first. The others get
// their turn as those finish.
Briefing Brief(const std::vector<SessionRun>& runs, const AgentFacts& agent, size_t room,
               WallTime now);

}  // namespace sonde
