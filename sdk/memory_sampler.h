// The sampler of the kinds alloc and heap, which libsonde_heap.so feeds. Any thread may start one.
#pragma once

#include "agent/recorder/sampler_registry.h"

namespace sonde {

SamplerType MemorySamplerType();

}  // namespace sonde
