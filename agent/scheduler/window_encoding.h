// Turns a recorded window into the bytes for the spool. Pure; any thread may call it.
#pragma once

#include "agent/recorder/recording.h"
#include "agent/spool/spool.h"

namespace sonde {

Result<EncodedWindow> EncodeWindow(const Window& window, WallTime wall_start, size_t upload_nodes);

}  // namespace sonde
