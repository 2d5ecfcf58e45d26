#include "controller/store/migrations.h"

namespace sonde {

const char* const kPlansMigration = R"sql(
)sql";

}  // namespace sonde
