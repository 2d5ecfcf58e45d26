#include "controller/store/migrations.h"

namespace sonde {

// `settled` is when a session was first seen to have ended, on the RetentionClock.
// `deleted_sessions` are those whose rows retention has yet to free. `tallies` has one row, so that
// /metrics need not read every window.
const char* const kOperationsMigration = R"sql(
ALTER TABLE sessions ADD COLUMN settled INTEGER;
UPDATE sessions SET settled = max(created + duration,
    coalesce((SELECT max(end_time) FROM windows WHERE session = sessions.id AND estimated = 0), 0))
  WHERE NOT EXISTS (SELECT 1 FROM runs WHERE session = sessions.id AND ended = 0);
CREATE INDEX sessions_by_end ON sessions (settled);
CREATE INDEX runs_by_state ON runs (state);

CREATE TABLE deleted_sessions (id TEXT PRIMARY KEY);

CREATE TABLE tallies (
  windows INTEGER NOT NULL, bytes INTEGER NOT NULL,
  windows_received INTEGER NOT NULL, bytes_received INTEGER NOT NULL,
  sessions_deleted INTEGER NOT NULL,
  horizon INTEGER, forgotten INTEGER,
  clock_seen INTEGER, clock_skipped INTEGER NOT NULL);
INSERT INTO tallies SELECT number, bytes, number, bytes, 0, NULL, NULL,
    (SELECT max(settled) FROM sessions), 0
  FROM (SELECT count(*) AS number, coalesce(sum(length(profile)), 0) AS bytes FROM windows);
CREATE TRIGGER tombstone_dropped AFTER DELETE ON tombstones BEGIN
  UPDATE tallies SET forgotten = max(old.created, coalesce(forgotten, old.created));
END;
CREATE TRIGGER window_added AFTER INSERT ON windows BEGIN
  UPDATE tallies SET windows = windows + 1, bytes = bytes + length(new.profile),
    windows_received = windows_received + 1, bytes_received = bytes_received + length(new.profile);
END;
CREATE TRIGGER window_changed AFTER UPDATE OF profile ON windows BEGIN
  UPDATE tallies SET bytes = bytes + length(new.profile) - length(old.profile);
END;
CREATE TRIGGER window_deleted AFTER DELETE ON windows BEGIN
  UPDATE tallies SET windows = windows - 1, bytes = bytes - length(old.profile);
END;
)sql";

}  // namespace sonde
