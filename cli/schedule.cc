// sonde schedule: recordings that agents repeat by themselves.
#include "cli/commands.h"

namespace sonde {

void AddScheduleCommand(Command&) {}

}  // namespace sonde
