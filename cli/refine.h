// sonde session refine: has agents send more detail of one call site.
#pragma once

#include "base/command_line.h"

namespace sonde {

void AddRefineCommand(Command& session);

}  // namespace sonde
