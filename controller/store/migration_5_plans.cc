#include "controller/store/migrations.h"

namespace sonde {

// A plan never changes, and is only ever read whole. So `definition` is what its agents are sent:
// an encoded link::Wanted that has just this plan.
const char* const kPlansMigration = R"sql(
CREATE TABLE plans (
  position INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  kind TEXT NOT NULL,
  definition BLOB NOT NULL,
  agents TEXT NOT NULL,
  only_agent TEXT NOT NULL,
  created INTEGER NOT NULL,
  created_by TEXT NOT NULL,
  idempotency_key TEXT,
  standing TEXT NOT NULL,
  UNIQUE (created_by, idempotency_key)
);
CREATE INDEX plans_by_standing ON plans (standing, position);
)sql";

}  // namespace sonde
