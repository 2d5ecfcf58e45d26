#include "controller/store/migrations.h"

namespace sonde {

const char* const kSessionsMigration = R"sql(
)sql";

}  // namespace sonde
