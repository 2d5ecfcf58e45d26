// The life of the SDK in its host: the one agent and the one local recording of a process, and what
// fork and exit do to them. Any thread may call these.
#pragma once

#include "base/result.h"
#include "sdk/settings.h"

namespace sonde {

// Registers the samplers and the handlers for fork. Only the first call does anything.
void PrepareProcess();

Status StartAgent(AgentSettings settings);

}  // namespace sonde
