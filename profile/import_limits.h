// How large a profile may be that a controller stores as a session. The CLI goes by the same.
#pragma once

#include <cstddef>

namespace sonde {

// As it is sent. Half of what a server holds for all bodies, so that other requests still pass.
inline constexpr size_t kMaxImportBodyBytes = size_t{32} << 20;
// Decompressed, both as it is sent and as it is stored.
inline constexpr size_t kMaxImportBytes = size_t{128} << 20;
// While the controller reads it.
inline constexpr size_t kMaxImportMemory = size_t{256} << 20;

}  // namespace sonde
