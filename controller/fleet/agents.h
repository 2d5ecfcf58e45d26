// Which agents there are, and which of them a selector means. Any thread may call these.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "controller/store/fleet_store.h"
#include "profile/selector.h"
#include "schema/link_message.h"

namespace sonde {

// What `hello` says, as valid UTF-8 of bounded size. A name or a label is never altered, since
// selectors depend on it: one past the limits is an error.
Result<AgentFacts> FactsOf(const link::Hello& hello);

// `status` with text that is valid UTF-8, and of bounded size.
link::AgentStatus Bounded(link::AgentStatus status);

// What the agent has to say to an operator, and what the controller has to say about it.
std::vector<std::string> NoticesOf(const AgentRecord& agent, WallTime now);

// The agent's own labels and `agent`, which is its name.
Labels LabelsOfAgent(const std::string& name, const AgentLabels& own);

// Up to `limit` agents after `position`. Beside LabelsOfAgent, `selector` sees `agent_id`.
Result<std::vector<AgentRecord>> SelectAgents(Store& store, const Selector& selector,
                                              int64_t position = 0, size_t limit = SIZE_MAX);

// By its id, or by its name if no other agent has that.
Result<AgentRecord> FindAgent(Store& store, std::string_view id_or_name);

}  // namespace sonde
