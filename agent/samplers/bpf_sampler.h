// The sampler that unwinds in the kernel, with rules that it installs as samples turn out to need
// them.
#pragma once

#include <memory>

#include "agent/recorder/options.h"
#include "agent/recorder/sampler.h"

namespace sonde {

Result<std::unique_ptr<Sampler>> StartBpfSampler(const RecordingOptions& options);

}  // namespace sonde
