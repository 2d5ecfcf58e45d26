// Link messages that reach a controller over HTTP, on behalf of an agent that cannot connect.
//
// A batch is "SndI", a version, and then pieces: the hash of the agent's secret, and each encoded
// message. The version, and the size before each piece, are four bytes, little-endian.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/link_message.h"

namespace sonde::link {

inline constexpr size_t kMaxBatchBytes = size_t{2} << 20;
inline constexpr size_t kMaxBatchMessages = 256;  // After the Hello.

struct Batch {
  std::string secret_hash;
  std::vector<Message> messages;  // A Hello without its secret, then Chunks and RunReports.

  bool operator==(const Batch&) const = default;
};

std::string EncodeBatch(const Batch& batch);

// `bytes` may be anything. Errors are kInvalid.
Result<Batch> DecodeBatch(std::string_view bytes);

}  // namespace sonde::link
