// OpenTelemetry's process context (OTEP 4719), for the part that names the keys in threads'
// records. Any thread may call it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "agent/elf/address.h"
#include "base/clock.h"
#include "base/result.h"

namespace sonde {

inline constexpr char kProcessContextName[] = "OTEL_CTX";  // Of the mapping, and its signature.
inline constexpr uint32_t kProcessContextVersion = 2;
inline constexpr size_t kMaxThreadKeys = 256;

struct ProcessContextHeader {
  char signature[8];
  uint32_t version;
  uint32_t payload_size;
  uint64_t published_at;  // On the boot clock. 0 during an update.
  uint64_t payload;
};

std::string EncodeProcessContext(std::span<const std::string> keys);

// The keys by index. kNotFound if the payload says nothing of threads' records.
Result<std::vector<std::string>> DecodeProcessContext(std::string_view payload);

// Finds the context that describes threads' records, in all of the process's mappings. kNotFound if
// there is none, and kConflict if there are two.
Result<ProcessAddress> FindProcessContext(const std::string& proc_directory);

// What is known of one process's keys. For one thread at a time.
class ThreadKeys {
 public:
  std::span<const std::string> names() const { return names_; }

  // Reads them again. Listing the mappings is slow, so after some searches in vain it repeats the
  // last error for a while.
  Status Refresh(const std::string& proc_directory);

 private:
  std::vector<std::string> names_;
  std::optional<ProcessAddress> context_;
  int searches_left_ = 0;
  BootTime next_allowance_;
  Error last_error_;
};

}  // namespace sonde
