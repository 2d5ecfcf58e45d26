// What this process is allowed to do. Any thread may call these.
#pragma once

#include <optional>
#include <string>

namespace sonde {

// `capability` is a CAP_ number.
bool HasCapability(int capability);

// Whether a filter, such as a container's, decides which system calls we may make.
bool HasSeccompFilter();

// The number in /proc/sys/kernel/NAME.
std::optional<int> KernelSetting(const std::string& name);

}  // namespace sonde
