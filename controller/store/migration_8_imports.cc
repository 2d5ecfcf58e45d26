#include "controller/store/migrations.h"

namespace sonde {

const char* const kImportsMigration = R"sql(
ALTER TABLE sessions ADD COLUMN import_digest TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN import_labels BLOB;
ALTER TABLE sessions ADD COLUMN import_value TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN import_unit TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN import_total INTEGER NOT NULL DEFAULT 0;
CREATE INDEX sessions_by_origin ON sessions (origin, position);

CREATE TABLE imports (
  session TEXT PRIMARY KEY REFERENCES sessions (id),
  profile BLOB NOT NULL);
)sql";

}  // namespace sonde
