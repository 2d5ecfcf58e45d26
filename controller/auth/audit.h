// Makes the entries of the audit log. Pure functions.
#pragma once

#include <string>
#include <string_view>

#include "controller/auth/caller.h"
#include "controller/store/audit_store.h"

namespace sonde {

// `text` as valid UTF-8 without any token, and visibly clipped if it is long.
std::string ForAudit(std::string_view text);

// `summary` is made of texts that have been through ForAudit.
AuditEntry EntryOf(const Caller& caller, std::string_view action, std::string_view object,
                   std::string summary, WallTime now);

}  // namespace sonde
