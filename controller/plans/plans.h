// Makes, pauses and deletes schedules and triggers, and tells the agents that they concern. It
// keeps no state of its own, so any thread may make one and call it.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "controller/plans/coverage.h"

namespace sonde {

// Those that are not deleted. Each is matched against an agent whenever that is sent its runs.
inline constexpr int64_t kMaxPlans = 256;

class Plans {
 public:
  // Sends an agent its Wanted, if it is connected.
  using Tell = std::function<void(const std::string& agent_id)>;

  Plans(Store& store, Tell tell) : store_(store), tell_(std::move(tell)) {}

  // Gives `request` an id, which is also its name if it has none. With an idempotency key that its
  // creator has used for the same request, gives that plan again.
  Result<PlanRecord> Create(const PlanRecord& request);

  // `kind` is "schedule" or "trigger". Finds deleted plans too.
  Result<PlanRecord> Find(std::string_view kind, std::string_view id);

  // Harmless when repeated. A deleted plan stays so.
  Result<PlanRecord> Change(std::string_view kind, std::string_view id, PlanStanding standing);

  // One for each of `plans`.
  Result<std::vector<Coverage>> Cover(const std::vector<PlanRecord>& plans);

 private:
  Result<std::vector<AgentRecord>> AgentsOf(const PlanRecord& record);

  Store& store_;
  Tell tell_;
};

}  // namespace sonde
