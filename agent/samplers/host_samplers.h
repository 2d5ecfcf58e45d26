#pragma once

namespace sonde {

// Lets recordings use the samplers that watch other processes. Call once, before the first one.
// It raises the limit on descriptors, which children started afterwards inherit.
void RegisterHostSamplers();

}  // namespace sonde
