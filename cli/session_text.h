// A session's JSON in words for a person. Pure functions, whose results may hold any bytes unless
// they are tables.
#pragma once

#include <string>

#include "cli/json.h"

namespace sonde {

std::string StateOf(const Json& session);
// These two also read a plan.
std::string TargetOf(const Json& session);
std::string RecordingOf(const Json& session);

// Who or what started it.
std::string StarterOf(const Json& session);

// Such as "3 done, 1 skipped".
std::string RunCountsOf(const Json& session);

// Names the agents that have said nothing of their runs. Empty if there are none.
std::string UnansweredOf(const Json& session);

// The session above its runs. Unless `all`, a long list has only the runs with something to
// explain.
std::string SessionTables(const Json& session, bool all);

std::string DryRunTable(const Json& dry_run);

}  // namespace sonde
