#include "controller/store/migrations.h"

namespace sonde {

const char* const kTrustMigration = R"sql(
ALTER TABLE agents ADD COLUMN revoked INTEGER;
)sql";

}  // namespace sonde
