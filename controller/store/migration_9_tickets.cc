#include "controller/store/migrations.h"

namespace sonde {

const char* const kTicketsMigration = R"sql(
CREATE TABLE tickets (
  secret_hash TEXT PRIMARY KEY,
  kind INTEGER NOT NULL,
  token TEXT NOT NULL REFERENCES tokens (id),
  expires INTEGER NOT NULL);
CREATE INDEX tickets_by_expiry ON tickets (expires);
)sql";

}  // namespace sonde
