#pragma once

namespace sonde {

// Lets recordings use the samplers that watch other processes. Call once, before the first one.
void RegisterHostSamplers();

}  // namespace sonde
