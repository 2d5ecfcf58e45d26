// Which agents a new session runs on. Any thread may call it.
#pragma once

#include <vector>

#include "controller/store/session_store.h"

namespace sonde {

struct Choice {
  std::vector<AgentRecord> agents;
  int64_t matched = 0;  // Before any were picked.
};

// SessionRequest::pick takes agents at random, first from those that can record now.
Result<Choice> ChooseAgents(Store& store, const SessionRequest& request);

}  // namespace sonde
