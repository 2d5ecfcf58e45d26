// The sampler that needs no privilege: a CPU timer on each thread of this process sends it a
// signal, whose handler copies the thread for the recording's reader to walk.
#pragma once

#include <memory>

#include "agent/recorder/options.h"
#include "agent/recorder/sampler.h"

namespace sonde {

Result<std::unique_ptr<Sampler>> StartSignalSampler(const RecordingOptions& options);

}  // namespace sonde
