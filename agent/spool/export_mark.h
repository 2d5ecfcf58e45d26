// What the latest export carried away, so that evicting it raises no alarm. It is a file beside the
// spool, because an export does not write to the database of a running agent.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/result.h"
#include "schema/link_message.h"

namespace sonde {

// In place of the reason for a loss.
inline constexpr std::string_view kExportedReason =
    "it was exported before the spool dropped it, and is safe if that bundle is imported";

class ExportMark {
 public:
  // Empty if it is missing or unreadable, so that every eviction is then a loss.
  static ExportMark Read(const std::string& spool_path);
  Status Write(const std::string& spool_path) const;

  // The session's pending windows were exported, up to and including `last`.
  void Set(const std::string& session, link::UploadId last);
  bool Covers(std::string_view session, link::UploadId id) const;

 private:
  std::map<std::string, link::UploadId> last_;  // By session, in hexadecimal.
};

}  // namespace sonde
