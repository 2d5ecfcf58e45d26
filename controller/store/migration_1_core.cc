#include "controller/store/migrations.h"

namespace sonde {

const char* const kCoreMigration = R"sql(
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE tokens (
  id TEXT PRIMARY KEY,
  secret_hash TEXT NOT NULL UNIQUE,
  role TEXT NOT NULL,
  name TEXT NOT NULL,
  created INTEGER NOT NULL);

CREATE TABLE agents (
  position INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  secret_hash TEXT NOT NULL UNIQUE,
  join_token TEXT NOT NULL,
  enrolled INTEGER NOT NULL,
  name TEXT, labels BLOB, release TEXT, hostname TEXT, kernel TEXT, architecture TEXT,
  samplers BLOB, notices BLOB,
  connection TEXT,
  since INTEGER);

CREATE TABLE boots (
  agent TEXT NOT NULL REFERENCES agents (id),
  id TEXT NOT NULL,
  booted INTEGER NOT NULL,
  PRIMARY KEY (agent, id));

CREATE TABLE sessions (
  position INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  agents TEXT,
  target TEXT NOT NULL, target_value TEXT NOT NULL,
  kind TEXT NOT NULL, event TEXT NOT NULL, sampler TEXT NOT NULL, stacks TEXT NOT NULL,
  hz INTEGER NOT NULL, duration INTEGER NOT NULL, upload_nodes INTEGER NOT NULL,
  expires INTEGER,
  created INTEGER NOT NULL,
  created_by TEXT NOT NULL,
  idempotency_key TEXT,
  cancelled INTEGER NOT NULL DEFAULT 0,
  UNIQUE (created_by, idempotency_key));

CREATE TABLE runs (
  session TEXT NOT NULL REFERENCES sessions (id),
  agent TEXT NOT NULL REFERENCES agents (id),
  agent_name TEXT NOT NULL,
  agent_labels BLOB NOT NULL,
  state TEXT, ended INTEGER, reason TEXT, started INTEGER, finished INTEGER, matched INTEGER,
  sampler TEXT, windows_recorded INTEGER, windows_committed INTEGER, summary BLOB,
  truncated INTEGER,
  PRIMARY KEY (session, agent));
CREATE INDEX unfinished_runs ON runs (agent) WHERE finished = 0;
CREATE INDEX runs_under_way ON runs (session) WHERE ended = 0;

CREATE TABLE windows (
  agent TEXT NOT NULL,
  epoch INTEGER NOT NULL,
  sequence INTEGER NOT NULL,
  session TEXT NOT NULL,
  start_time INTEGER NOT NULL,
  end_time INTEGER NOT NULL,
  estimated INTEGER NOT NULL,
  profile BLOB NOT NULL,
  PRIMARY KEY (agent, epoch, sequence),
  FOREIGN KEY (session, agent) REFERENCES runs (session, agent));
CREATE INDEX windows_of_runs ON windows (session, agent, start_time);
)sql";

}  // namespace sonde
