#include "controller/store/migrations.h"

namespace sonde {

const char* const kOperationsMigration = R"sql(
)sql";

}  // namespace sonde
