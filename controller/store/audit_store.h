// The part of the Store that holds the audit log.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/result.h"

namespace sonde {

// Its texts are valid UTF-8 and hold no secret.
struct AuditEntry {
  int64_t position = 0;  // Given by the store; rises with each entry.
  WallTime time;
  std::string token_id;  // Empty for what was done on the controller's own host.
  std::string token_name;
  std::string address;
  std::string action;
  std::string object;
  std::string summary;
  std::optional<int64_t> status;  // As in HTTP. Empty until the outcome is known.
};

struct AuditFilter {
  std::optional<std::string> action;  // All of it, or what comes before its dot.
  std::optional<std::string> token;   // An id or a name.
  std::optional<std::string> object;
  std::optional<WallTime> since;
  std::optional<WallTime> until;  // Exclusive.
};

class AuditStore {
 public:
  virtual ~AuditStore() = default;

  // Returns its position.
  virtual Result<int64_t> Add(const AuditEntry& entry) = 0;
  // Sets the status, and the object if the entry has none.
  virtual Status Conclude(int64_t position, int64_t status, std::string_view object) = 0;
  // Newest first, from the one before `position`.
  virtual Result<std::vector<AuditEntry>> List(const AuditFilter& filter, int64_t position,
                                               int64_t limit) = 0;
  // Deletes some of the entries older than `before`, but none about a session that is still kept.
  virtual Status Forget(WallTime before) = 0;
};

}  // namespace sonde
