#include "controller/store/migrations.h"

namespace sonde {

const char* const kTrustMigration = R"sql(
)sql";

}  // namespace sonde
