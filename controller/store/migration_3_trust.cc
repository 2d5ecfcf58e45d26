#include "controller/store/migrations.h"

namespace sonde {

const char* const kTrustMigration = R"sql(
ALTER TABLE tokens ADD COLUMN expires INTEGER;
ALTER TABLE tokens ADD COLUMN max_uses INTEGER;
ALTER TABLE tokens ADD COLUMN labels BLOB;
ALTER TABLE tokens ADD COLUMN uses INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tokens ADD COLUMN last_used INTEGER;
ALTER TABLE tokens ADD COLUMN revoked INTEGER;

ALTER TABLE agents ADD COLUMN revoked INTEGER;
CREATE INDEX agents_of_tokens ON agents (join_token);
UPDATE tokens SET uses = (SELECT count(*) FROM agents WHERE join_token = tokens.id);

CREATE TABLE audit (
  position INTEGER PRIMARY KEY AUTOINCREMENT,
  time INTEGER NOT NULL,
  token_id TEXT NOT NULL,
  token_name TEXT NOT NULL,
  address TEXT NOT NULL,
  action TEXT NOT NULL,
  object TEXT NOT NULL,
  summary TEXT NOT NULL,
  status INTEGER);
CREATE INDEX audit_by_time ON audit (time);
CREATE INDEX audit_by_object ON audit (object);

-- Plans make sessions without end, so these entries must not outlast retention.
CREATE TRIGGER forget_adoption AFTER DELETE ON sessions BEGIN
  DELETE FROM audit WHERE object = old.id AND action = 'session.adopt';
END;

INSERT INTO audit (time, token_id, token_name, address, action, object, summary, status)
  SELECT s.created, s.created_by, coalesce(t.name, ''), '', 'session.start', s.id,
    'from before the audit log: agents=' || coalesce(s.agents, '*') || ' target=' ||
      rtrim(s.target || ' ' || s.target_value) || ' kind=' || s.kind, 201
  FROM sessions s LEFT JOIN tokens t ON t.id = s.created_by ORDER BY s.position;
)sql";

}  // namespace sonde
