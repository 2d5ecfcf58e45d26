// Refinements as wanted state: what is asked of each agent, and what comes back. Any thread may
// call these.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "controller/store/refinement_store.h"
#include "schema/link_message.h"

namespace sonde {

inline constexpr int64_t kMaxRefinementsPerSession = 32;

// Stores the request, or finds that it was made before. The caller then tells the session's agents.
Result<RefinementRecord> RequestRefinement(Store& store, const Session& session,
                                           std::string_view call_site, int64_t upload_nodes,
                                           WallTime now);

// For the agent's Wanted. A run is refined only once it is finished, so that no window comes after.
Result<std::vector<link::RefineOrder>> RefinementsFor(Store& store, const std::string& agent_id);

Status OnRefineReport(Store& store, const std::string& agent_id, const link::RefineReport& report);

// For a chunk with a cut above 0: the answer, unless its bytes are needed. Errors are the store's.
Result<std::optional<link::Receipt>> ScreenRefinedChunk(Store& store, const std::string& agent_id,
                                                        const link::Chunk& chunk);

// Stores all the `bytes` of an upload that passed the screen, unless they contradict their window.
Result<link::Receipt> CommitRefinedUpload(Store& store, const std::string& agent_id,
                                          const link::Chunk& chunk, std::string_view bytes);

}  // namespace sonde
