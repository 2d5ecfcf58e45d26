// The part of the Store that holds schedules and triggers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "controller/store/store.h"
#include "schema/link_message.h"

namespace sonde {

// A deleted plan is kept: a device that was offline may yet bring runs of it, and their sessions
// are put down to whoever made the plan.
enum class PlanStanding { kActive, kPaused, kDeleted };

// The API and the database both use these names.
std::string_view NameOf(PlanStanding standing);

struct PlanRecord {
  int64_t position = 0;  // Given by the store; rises with each plan.
  link::Plan plan;
  std::string agents;  // A selector.
  // For a pid, which means nothing on another host: the one agent that `agents` matched at first.
  std::string only_agent;
  WallTime created;
  std::string created_by;  // A token's id.
  std::optional<std::string> idempotency_key;
  PlanStanding standing = PlanStanding::kActive;
};

class PlanStore {
 public:
  virtual ~PlanStore() = default;

  // False if its creator has used its idempotency key. Fails with ErrorKind::kLimit if there are
  // `limit` plans that are not deleted.
  virtual Result<bool> Add(const PlanRecord& record, int64_t limit) = 0;
  // These two also find deleted plans.
  virtual Result<std::optional<PlanRecord>> Find(std::string_view id) = 0;
  virtual Result<std::optional<PlanRecord>> FindByKey(std::string_view token_id,
                                                      std::string_view key) = 0;
  // Does nothing to a deleted plan.
  virtual Status SetStanding(std::string_view id, PlanStanding standing) = 0;
  // Rises with every change to any plan.
  virtual Result<int64_t> Version() = 0;
  // Oldest first.
  virtual Result<std::vector<PlanRecord>> ListActive() = 0;
  // Those of one kind that are not deleted, newest first, from the one before `position`.
  virtual Result<std::vector<PlanRecord>> List(std::string_view kind, int64_t position,
                                               int64_t limit) = 0;
};

}  // namespace sonde
