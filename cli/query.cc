// sonde query: one profile from many sessions.
#include "cli/commands.h"

namespace sonde {

void AddQueryCommand(Command&) {}

}  // namespace sonde
