#include "controller/auth/audit.h"

#include <algorithm>

#include "base/text.h"

namespace sonde {

std::string ForAudit(std::string_view text) {
  constexpr size_t kMaxSize = 1024;
  constexpr std::string_view kTokenStart = "sonde1_";
  std::string kept(ClipUtf8(text, kMaxSize));
  const size_t clipped = text.size() - kept.size();
  for (size_t at = 0; (at = kept.find(kTokenStart, at)) != std::string::npos; ++at) {
    const size_t end = kept.find_first_not_of("0123456789abcdef_", at + kTokenStart.size());
    kept.replace(at, std::min(end, kept.size()) - at, "[token]");
  }
  if (clipped > 0) kept += fmt::format("[{} more bytes]", clipped);
  return ToValidUtf8(kept);
}

AuditEntry EntryOf(const Caller& caller, std::string_view action, std::string_view object,
                   std::string summary, WallTime now) {
  return {.time = now,
          .token_id = caller.token_id,
          .token_name = ForAudit(caller.token_name),
          .address = caller.address,
          .action = std::string(action),
          .object = ForAudit(object),
          .summary = std::move(summary)};
}

}  // namespace sonde
