// sonde trigger: recordings that agents start when a condition holds.
#include "cli/commands.h"

namespace sonde {

void AddTriggerCommand(Command&) {}

}  // namespace sonde
