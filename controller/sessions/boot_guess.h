// Keeps one guess at when each boot that never connected began, so that its runs keep their
// spacing. Any thread may call these.
#pragma once

#include <optional>
#include <string>

#include "controller/store/fleet_store.h"

namespace sonde {

// When a run from a boot that never connected began, at a guess. The agent's clock is taken to have
// been as wrong as when the agent last connected, or else to have been right if it looks so.
// `latest` is a time by which the run had ended.
WallTime EstimateStart(const link::Origin& origin, std::optional<Duration> skew, WallTime latest);

// When the boot of that run began. The whole boot moves back if the run would start after `latest`.
Result<WallTime> GuessBoot(FleetStore& fleet, const AgentRecord& agent, const link::Origin& origin,
                           WallTime latest);

// The same for a window, which must have ended by `now`. Empty if no guess was made yet.
Result<std::optional<WallTime>> GuessBoot(FleetStore& fleet, const std::string& agent_id,
                                          const link::Chunk& chunk, WallTime now);

// Takes the guess from the moment on both clocks in the Hello of an exported spool.
Status GuessExportedBoot(FleetStore& fleet, const std::string& agent_id, const link::Hello& hello,
                         WallTime now);

// As much of a boot's id as is stored.
std::string BootKey(std::string_view boot_id);

}  // namespace sonde
