#include "controller/store/migrations.h"

namespace sonde {

const char* const kRefinementsMigration = R"sql(
CREATE TABLE refinements (
  position INTEGER PRIMARY KEY,
  session TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
  cut INTEGER NOT NULL,
  call_site BLOB NOT NULL,
  upload_nodes INTEGER NOT NULL,
  created INTEGER NOT NULL,
  UNIQUE (session, cut));

CREATE TABLE refinement_reports (
  session TEXT NOT NULL,
  cut INTEGER NOT NULL,
  agent TEXT NOT NULL,
  reason TEXT NOT NULL,
  PRIMARY KEY (session, cut, agent),
  FOREIGN KEY (session, cut) REFERENCES refinements (session, cut) ON DELETE CASCADE);

CREATE TABLE refined_windows (
  agent TEXT NOT NULL,
  epoch INTEGER NOT NULL,
  sequence INTEGER NOT NULL,
  cut INTEGER NOT NULL,
  session TEXT NOT NULL,
  profile BLOB NOT NULL,
  PRIMARY KEY (agent, epoch, sequence, cut),
  FOREIGN KEY (agent, epoch, sequence) REFERENCES windows (agent, epoch, sequence)
    ON DELETE CASCADE);
CREATE INDEX refined_windows_of_runs ON refined_windows (session, cut, agent);

CREATE INDEX windows_by_time ON windows (end_time, start_time, session);
)sql";

}  // namespace sonde
