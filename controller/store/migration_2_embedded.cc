#include "controller/store/migrations.h"

namespace sonde {

const char* const kEmbeddedMigration = R"sql(
ALTER TABLE agents ADD COLUMN embedded INTEGER NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN leftover INTEGER NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN durable INTEGER NOT NULL DEFAULT 1;
ALTER TABLE agents ADD COLUMN purged INTEGER NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN boot TEXT;
ALTER TABLE agents ADD COLUMN process TEXT;
CREATE INDEX present_agents ON agents (position) WHERE purged = 0;
CREATE INDEX gone_agents ON agents (since) WHERE embedded = 1 AND purged = 0 AND connection IS NULL;

ALTER TABLE runs ADD COLUMN embedded INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN process TEXT;
ALTER TABLE runs ADD COLUMN embedded_peers BLOB;
ALTER TABLE runs ADD COLUMN covered INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN overlaps BLOB;
CREATE INDEX runs_of_agents ON runs (agent);
)sql";

}  // namespace sonde
