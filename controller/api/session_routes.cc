// The routes that start, show and cancel sessions.
#include "controller/api/paging.h"
#include "controller/api/routes.h"
#include "controller/api/session_json.h"
#include "controller/api/session_request.h"
#include "controller/sessions/sessions.h"
#include "controller/store/session_store.h"

namespace sonde {
namespace {

constexpr size_t kMaxKeySize = 255;

Status AnswerSession(const Call& call, int status, const Session& session, HttpFields headers) {
  SONDE_ASSIGN(std::string json, SessionJson(session));
  return call.Answer(status, std::move(json), std::move(headers));
}

Status PostSession(const Call& call) {
  SONDE_ASSIGN(const SessionRequest request, ParseSessionRequest(call.request.body));
  const std::optional<std::string> key(FindHeader(call.request.headers, "Idempotency-Key"));
  if (key && (key->empty() || key->size() > kMaxKeySize)) {
    return Fail(ErrorKind::kInvalid, "an Idempotency-Key must have from 1 to {} bytes",
                kMaxKeySize);
  }
  SONDE_ASSIGN(const Session session, call.services.sessions.Start(request, call.caller.token_id,
                                                                   key, call.services.now()));
  // Relative, so that it is right behind a proxy that adds a prefix.
  return AnswerSession(call, 201, session, {{"Location", "sessions/" + session.record.id}});
}

Status GetSessions(const Call& call) {
  SONDE_ASSIGN(const Page page, PageOf(call));
  SONDE_ASSIGN(auto sessions, call.services.store.sessions().ListSessions(
                                  page.cursor.value_or(INT64_MAX), page.limit + 1));
  const auto next =
      page.Trim<Session>(sessions, [](const auto& last) { return last.record.position; });
  SONDE_ASSIGN(std::string json, SessionsJson(sessions, next));
  return call.Answer(200, std::move(json));
}

Status GetSession(const Call& call) {
  SONDE_ASSIGN(const Session session, call.services.sessions.Find(call.id));
  return AnswerSession(call, 200, session, {});
}

Status PostCancel(const Call& call) {
  SONDE_TRY(ParseEmptyRequest(call.request.body));
  SONDE_ASSIGN(const Session session, call.services.sessions.Cancel(call.id, call.services.now()));
  return AnswerSession(call, 200, session, {});
}

}  // namespace

std::vector<Route> SessionRoutes() {
  return {
      {.method = "GET",
       .path = "/api/v1/sessions",
       .role = Role::kViewer,
       .handle = GetSessions,
       .success = 200,
       .summary = "Lists sessions",
       .query = Paged()},
      {.method = "POST",
       .path = "/api/v1/sessions",
       .role = Role::kOperator,
       .handle = PostSession,
       .success = 201,
       .summary = "Starts a session",
       .body = SessionFields(),
       .audit = "session.start"},
      {.method = "GET",
       .path = "/api/v1/sessions/{id}",
       .role = Role::kViewer,
       .handle = GetSession,
       .success = 200,
       .summary = "Shows a session"},
      {.method = "POST",
       .path = "/api/v1/sessions/{id}/cancel",
       .role = Role::kOperator,
       .handle = PostCancel,
       .success = 200,
       .summary = "Stops a session, keeping what it recorded",
       .audit = "session.cancel"},
  };
}

}  // namespace sonde
