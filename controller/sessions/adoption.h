// Makes a session from an agent's word: for a run that a plan started, or one that a controller
// restored from a backup has forgotten. Any thread may call these.
#pragma once

#include <string>

#include "controller/store/session_store.h"
#include "schema/link_message.h"

namespace sonde {

inline constexpr int64_t kMaxAdoptionsPerHour = 20'000;  // For each agent.

// Gives the agent a run in `session` unless it has one. Returns why it never may, or nothing. Fails
// with ErrorKind::kLimit if it may only later.
Result<std::string> Adopt(Store& store, const std::string& agent_id, const std::string& session,
                          const link::Origin& origin, WallTime now);

}  // namespace sonde
