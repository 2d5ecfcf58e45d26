#include "controller/store/migrations.h"

namespace sonde {

const char* const kSessionsMigration = R"sql(
ALTER TABLE agents ADD COLUMN features BLOB;
ALTER TABLE agents ADD COLUMN skew INTEGER;
ALTER TABLE agents ADD COLUMN status BLOB;
ALTER TABLE agents ADD COLUMN lineage BLOB;
ALTER TABLE agents ADD COLUMN superseded BLOB;
ALTER TABLE agents ADD COLUMN copy_seen INTEGER;
ALTER TABLE agents ADD COLUMN removed INTEGER NOT NULL DEFAULT 0;

ALTER TABLE sessions ADD COLUMN pick INTEGER;
ALTER TABLE sessions ADD COLUMN start_at INTEGER;
ALTER TABLE sessions ADD COLUMN start_in INTEGER;
ALTER TABLE sessions ADD COLUMN agents_matched INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN origin TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN plan TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN plan_name TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN cause TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN estimated INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN boot TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN booted INTEGER NOT NULL DEFAULT 0;
UPDATE sessions SET agents_matched = (SELECT count(*) FROM runs WHERE session = sessions.id);
CREATE INDEX sessions_of_plans ON sessions (plan, position);

ALTER TABLE runs ADD COLUMN epoch INTEGER;
ALTER TABLE runs ADD COLUMN disowned INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN sampled INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN adopted INTEGER;
UPDATE runs SET sampled = windows_committed > 0;
CREATE INDEX adopted_runs ON runs (agent, adopted) WHERE adopted IS NOT NULL;

-- For boots that never connected. `anchor` is the time since boot that the first guess went by.
CREATE TABLE boot_guesses (
  agent TEXT NOT NULL, id TEXT NOT NULL, booted INTEGER NOT NULL, anchor INTEGER NOT NULL,
  PRIMARY KEY (agent, id));
CREATE TABLE estimated_windows (
  agent TEXT NOT NULL, epoch INTEGER NOT NULL, sequence INTEGER NOT NULL, session TEXT NOT NULL,
  boot TEXT NOT NULL, since_boot INTEGER NOT NULL,
  PRIMARY KEY (agent, epoch, sequence));
CREATE INDEX estimated_windows_of_sessions ON estimated_windows (session);

-- So that an agent which still has the windows of a deleted session does not bring it back.
CREATE TABLE tombstones (
  position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, created INTEGER);
CREATE TRIGGER remember_deleted_session AFTER DELETE ON sessions BEGIN
  INSERT OR IGNORE INTO tombstones (id, created) VALUES (old.id, old.created);
  DELETE FROM tombstones
    WHERE position <= (SELECT max(position) FROM tombstones) - 50000;
END;
)sql";

}  // namespace sonde
