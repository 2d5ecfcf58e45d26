// The route that reads the audit log.
#include "base/time_text.h"
#include "controller/api/json_writing.h"
#include "controller/api/paging.h"
#include "controller/api/routes.h"
#include "controller/store/audit_store.h"

namespace sonde {
namespace {

namespace json = boost::json;

Result<AuditFilter> FilterOf(const Call& call) {
  AuditFilter filter{call.Query("action"), call.Query("token"), call.Query("object")};
  if (const auto text = call.Query("since")) {
    SONDE_ASSIGN(filter.since, ParseTime(*text, call.services.now()).Within("\"since\""));
  }
  if (const auto text = call.Query("until")) {
    SONDE_ASSIGN(filter.until, ParseTime(*text, call.services.now()).Within("\"until\""));
  }
  return filter;
}

Status GetAudit(const Call& call) {
  SONDE_ASSIGN(const Page page, PageOf(call));
  SONDE_ASSIGN(const AuditFilter filter, FilterOf(call));
  SONDE_ASSIGN(auto entries, call.services.store.credentials().audit().List(
                                 filter, page.cursor.value_or(INT64_MAX), page.limit + 1));
  const auto next = page.Trim<AuditEntry>(entries, [](const auto& last) { return last.position; });
  json::array items;
  for (const AuditEntry& entry : entries) {
    items.emplace_back(json::object{{"time", FormatTime(entry.time)},
                                    {"token_id", entry.token_id},
                                    {"token_name", entry.token_name},
                                    {"address", entry.address},
                                    {"action", entry.action},
                                    {"object", entry.object},
                                    {"summary", entry.summary},
                                    {"status", OrNull(entry.status)}});
  }
  return call.Answer(200, JsonLine({{"audit", std::move(items)}, {"next", CursorJson(next)}}));
}

}  // namespace

std::vector<Route> AuditRoutes() {
  return {
      {.method = "GET",
       .path = "/api/v1/audit",
       .role = Role::kAdmin,
       .handle = GetAudit,
       .success = 200,
       .summary = "Lists who did what, newest first",
       .query = Paged({{"action", "string", "Such as session.start, or session for all of those"},
                       {"token", "string", "The id or the name of the token that acted"},
                       {"object", "string", "The id of what was acted on"},
                       {"since", "string", "An RFC 3339 time, or one like -1h"},
                       {"until", "string", "Likewise"}})}};
}

}  // namespace sonde
