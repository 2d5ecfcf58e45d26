// `sonde-controller token create`: the way back in when no admin token is left.
#pragma once

#include "base/command_line.h"

namespace sonde {

void AddTokenCommand(Command& controller);

}  // namespace sonde
