#pragma once

#include <cstdint>
#include <string>

namespace sonde {

// From the kernel's generator, so fit for secrets.
std::string RandomBytes(size_t size);
uint64_t RandomUint64();

}  // namespace sonde
