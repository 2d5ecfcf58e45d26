// The CPU samplers of a process that profiles itself.
#pragma once

namespace sonde {

// Registers `bpf`, for where it is permitted, and then `signal`. It changes nothing in the host.
// Call it before the first recording, on one thread at a time. Further calls do nothing.
void RegisterSdkSamplers();

}  // namespace sonde
