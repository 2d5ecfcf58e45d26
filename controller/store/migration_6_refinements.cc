#include "controller/store/migrations.h"

namespace sonde {

const char* const kRefinementsMigration = R"sql(
)sql";

}  // namespace sonde
