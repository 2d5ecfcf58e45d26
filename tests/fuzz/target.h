// What the fuzz targets have in common with each other and with their drivers.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>

#include "base/byte_reader.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

// For what a parser's header promises about any input. A broken promise is a finding.
#define PROMISE(condition)                                                                 \
  do {                                                                                     \
    if (!(condition)) {                                                                    \
      std::fprintf(stderr, "%s:%d: broken promise: %s\n", __FILE__, __LINE__, #condition); \
      std::abort();                                                                        \
    }                                                                                      \
  } while (false)

namespace sonde {

// Reads both ends of a view, so that AddressSanitizer sees one that is out of bounds.
inline void Touch(Bytes bytes) {
  if (bytes.empty()) return;
  [[maybe_unused]] const volatile uint8_t ends = bytes.front() ^ bytes.back();
}

inline void Touch(std::string_view text) { Touch(AsBytes(text)); }

}  // namespace sonde
