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

CREATE TABLE plans_version (version INTEGER NOT NULL);
INSERT INTO plans_version VALUES (0);
CREATE TRIGGER plan_added AFTER INSERT ON plans BEGIN
  UPDATE plans_version SET version = version + 1;
END;
CREATE TRIGGER plan_changed AFTER UPDATE ON plans BEGIN
  UPDATE plans_version SET version = version + 1;
END;
)sql";

}  // namespace sonde
