// Whether this host can run the BPF sampler, as far as can be told without loading it. Errors name
// the remedy. Any thread may call these.
#pragma once

#include <string_view>

#include "base/result.h"

namespace sonde {

Status CheckBpfPrivileges();
Status CheckKernelHasBtf();

// Some kernels can deadlock when BPF reads user memory in an interrupt. No probe for that is safe,
// so this goes by the version, as `uname -r` and `uname -v` give it.
Status CheckKernelIsSafe(std::string_view release, std::string_view version);
Status CheckKernelIsSafe();

// All of the above, and whether we may open perf events.
Status CheckBpfSupport();

}  // namespace sonde
