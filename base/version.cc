#include "base/version.h"

namespace sonde {

std::string_view Version() { return SONDE_VERSION; }

}  // namespace sonde
