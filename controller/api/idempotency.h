// The header by which a request that creates something is safe to repeat.
#pragma once

#include <optional>
#include <string>

#include "controller/api/routes.h"

namespace sonde {

inline Result<std::optional<std::string>> IdempotencyKeyOf(const Call& call) {
  constexpr size_t kMaxKeySize = 255;
  std::optional<std::string> key(FindHeader(call.request.headers, "Idempotency-Key"));
  if (key && (key->empty() || key->size() > kMaxKeySize)) {
    return Fail(ErrorKind::kInvalid, "an Idempotency-Key must have from 1 to {} bytes",
                kMaxKeySize);
  }
  return key;
}

}  // namespace sonde
