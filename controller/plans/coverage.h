// Which agents get which plans. Nothing of this is stored: it follows from the plans' selectors and
// the agents' labels, so an agent that joins later, or changes its labels, gets the right ones.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "controller/store/fleet_store.h"
#include "controller/store/plan_store.h"
#include "profile/selector.h"

namespace sonde {

inline constexpr size_t kMaxProblemsShown = 100;

// What a plan comes to over a fleet.
struct Coverage {
  struct Problem {
    std::string agent_id;
    std::string agent_name;
    std::string reason;
  };

  int64_t matched = 0;  // The sum of the next three.
  int64_t holding = 0;  // They have said that they have it.
  int64_t waiting = 0;  // They have not; most likely they are offline.
  int64_t unable = 0;
  // They last said that they have it, and should not. They run it until they next connect.
  int64_t lingering = 0;
  // SDK agents that get it, on a host whose daemon does too. Each records the process separately.
  int64_t shared = 0;
  uint64_t fired = 0;
  uint64_t missed = 0;
  std::vector<Problem> problems;  // Of the first kMaxProblemsShown that are unable.
};

// The plans that are in force. Pure and immutable.
class PlanSet {
 public:
  // `plans` are oldest first, and those that are not active are ignored.
  static Result<PlanSet> Of(std::vector<PlanRecord> plans);
  static Result<PlanSet> Load(Store& store);

  // What goes into the agent's Wanted. Past kMaxPlansPerAgent, the newest are left out.
  std::vector<link::Plan> For(const AgentRecord& agent) const;

  // One for each of `plans`, which need not be in force.
  std::vector<Coverage> Cover(const std::vector<PlanRecord>& plans,
                              const std::vector<AgentRecord>& agents) const;

 private:
  struct Entry {
    PlanRecord record;
    Selector selector;
  };
  struct Match {
    const link::Plan* plan;
    std::string obstacle;  // Why the agent is not sent it.
  };

  PlanSet() = default;
  std::vector<Match> MatchesOf(const AgentRecord& agent) const;

  std::vector<Entry> entries_;
};

// Whether the plan is meant for the agent. `selector` is the plan's, parsed.
bool Chooses(const PlanRecord& plan, const Selector& selector, const AgentRecord& agent);

}  // namespace sonde
