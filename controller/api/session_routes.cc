// The routes that start, show and cancel sessions.
#include "base/text.h"
#include "controller/api/idempotency.h"
#include "controller/api/paging.h"
#include "controller/api/routes.h"
#include "controller/api/session_json.h"
#include "controller/api/session_request.h"
#include "controller/fleet/agents.h"
#include "controller/sessions/sessions.h"
#include "controller/store/session_store.h"

namespace sonde {
namespace {

// A page of sessions ends early once it has this many runs.
constexpr size_t kRunsPerPage = 10'000;
constexpr int64_t kSessionsPerRead = 4;

constexpr Parameter kRunsParameter = {
    "runs", "string", "Which runs to show: all (the default), notable, unanswered or none"};

Result<size_t> IndexOf(std::string_view parameter, std::string_view value,
                       std::string_view choices) {
  const std::vector<std::string_view> list = Split(choices, ',');
  for (size_t i = 0; i < list.size(); ++i) {
    if (Trim(list[i]) == value) return i;
  }
  return Fail(ErrorKind::kInvalid, "\"{}\" must be one of {}, not {}", parameter, choices,
              Quote(value));
}

Result<RunsShown> RunsShownOf(const Call& call) {
  SONDE_ASSIGN(const size_t index, IndexOf("runs", call.Query("runs").value_or("all"),
                                           "all, notable, unanswered, none"));
  return static_cast<RunsShown>(index);
}

Result<SessionFilter> FilterOf(const Call& call) {
  SessionFilter filter;
  if (const auto state = call.Query("state")) {
    SONDE_TRY(IndexOf("state", *state, "pending, running, done, cancelled"));
    filter.state = *state;
  }
  if (const auto origin = call.Query("origin")) {
    SONDE_TRY(IndexOf("origin", *origin, "request, schedule, trigger, recovered, import"));
    filter.origin = *origin == "request" ? "" : *origin;
  }
  if (const auto plan = call.Query("plan")) {
    if (plan->empty())
      return Fail(ErrorKind::kInvalid, "\"plan\" must be the id of a schedule or a trigger");
    filter.plan = *plan;
  }
  if (const auto agent = call.Query("agent")) {
    // An agent that is removed or purged is still known to its sessions, by its id.
    const Result<AgentRecord> found = FindAgent(call.services.store, *agent);
    if (!found && (found.error().kind != ErrorKind::kNotFound || agent->empty()))
      return found.error();
    filter.agent_id = found ? found->id : *agent;
  }
  return filter;
}

Status AnswerSession(const Call& call, int status, const Session& session, HttpFields headers) {
  SONDE_ASSIGN(const RunsShown shown, RunsShownOf(call));
  SONDE_ASSIGN(std::string json, SessionJson(session, shown));
  return call.Answer(status, std::move(json), std::move(headers));
}

Status PostSession(const Call& call) {
  SONDE_ASSIGN(const SessionPost post, ParseSessionPost(call.request.body));
  SONDE_ASSIGN(const auto key, IdempotencyKeyOf(call));
  Sessions& sessions = call.services.sessions;
  if (post.dry_run) {
    SONDE_ASSIGN(const Session draft, sessions.Draft(post.request, call.services.now()));
    return call.Answer(200, DryRunJson(draft));
  }
  SONDE_ASSIGN(const Session session,
               sessions.Start(post.request, call.caller.token_id, key, call.services.now()));
  // Relative, so that it is right behind a proxy that adds a prefix.
  return AnswerSession(call, 201, session, {{"Location", "sessions/" + session.record.id}});
}

Status GetSessions(const Call& call) {
  SONDE_ASSIGN(const Page page, PageOf(call));
  SONDE_ASSIGN(const SessionFilter filter, FilterOf(call));
  SONDE_ASSIGN(const RunsShown shown, RunsShownOf(call));
  std::vector<Session> sessions;
  std::optional<int64_t> next;
  int64_t position = page.cursor.value_or(INT64_MAX);
  size_t runs = 0;
  for (bool more = true; more && !next;) {
    SONDE_ASSIGN(auto batch,
                 call.services.store.sessions().ListSessions(filter, position, kSessionsPerRead));
    more = std::ssize(batch) == kSessionsPerRead;
    for (Session& session : batch) {
      if (std::ssize(sessions) == page.limit || runs >= kRunsPerPage) {
        next = position;
        break;
      }
      position = session.record.position;
      runs += session.runs.size();
      sessions.push_back(std::move(session));
    }
  }
  SONDE_ASSIGN(std::string json, SessionsJson(sessions, next, shown));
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
       .query = Paged({{"state", "string", "pending, running, done or cancelled"},
                       {"origin", "string", "request, schedule, trigger, recovered or import"},
                       {"plan", "string", "The id of the schedule or trigger that started them"},
                       {"agent", "string", "The id or name of an agent that has a run in them"},
                       kRunsParameter})},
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
       .summary = "Shows a session",
       .query = {kRunsParameter}},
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
