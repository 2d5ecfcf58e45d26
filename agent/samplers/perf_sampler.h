// The sampler that has the kernel copy each sample's registers and the top of its stack, and walks
// them in user space. It needs neither BPF nor, for a user's own processes, any privilege.
#pragma once

#include <memory>

#include "agent/recorder/options.h"
#include "agent/recorder/sampler.h"

namespace sonde {

// Whether we may sample our own processes. An error names the remedy.
Status CheckPerfSupport();

// Whether samples may also be taken in the kernel. An error names the remedy.
Status CheckPerfSeesKernel();

Result<std::unique_ptr<Sampler>> StartPerfSampler(const RecordingOptions& options);

}  // namespace sonde
