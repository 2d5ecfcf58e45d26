// sonde spool: carries an agent's results to a controller by file.
#include "cli/commands.h"

namespace sonde {

void AddSpoolCommand(Command&) {}

}  // namespace sonde
