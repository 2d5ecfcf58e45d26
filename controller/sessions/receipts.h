// The answers to a chunk, be it of a window or of a refinement.
#pragma once

#include <string>
#include <utility>

#include "base/log.h"
#include "controller/store/window_store.h"
#include "schema/link_message.h"

namespace sonde {

inline WindowId WindowOf(const std::string& agent_id, const link::Chunk& chunk) {
  return {agent_id, static_cast<int64_t>(chunk.id.epoch), static_cast<int64_t>(chunk.id.sequence)};
}

inline link::Receipt Committed(const link::Chunk& chunk) {
  return {.id = chunk.id, .state = link::Receipt::State::kCommitted};
}

inline link::Receipt Reject(const std::string& agent_id, const link::Chunk& chunk,
                            std::string reason) {
  Log(LogLevel::kWarning, "rejected a {} of agent {}: {}",
      chunk.id.cut == 0 ? "window" : "refinement", agent_id, reason);
  return {.id = chunk.id, .state = link::Receipt::State::kRejected, .reason = std::move(reason)};
}

}  // namespace sonde
