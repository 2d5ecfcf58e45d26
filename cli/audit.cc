// sonde audit: who profiled what, and who changed credentials.
#include "cli/commands.h"

namespace sonde {

void AddAuditCommand(Command&) {}

}  // namespace sonde
