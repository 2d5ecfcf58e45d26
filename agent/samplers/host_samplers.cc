#include "agent/samplers/host_samplers.h"

#include "agent/recorder/sampler_registry.h"
#include "agent/samplers/bpf_sampler.h"
#include "agent/samplers/bpf_support.h"

namespace sonde {

void RegisterHostSamplers() { RegisterSampler({"bpf", CheckBpfSupport, StartBpfSampler}); }

}  // namespace sonde
