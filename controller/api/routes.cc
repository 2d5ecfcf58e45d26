#include "controller/api/routes.h"

#include "base/text.h"
#include "controller/api/documents.h"
#include "controller/api/requests.h"
#include "controller/api/responses.h"
#include "controller/fleet/agents.h"
#include "controller/query/aggregate.h"
#include "controller/sessions/state.h"
#include "controller/store/session_store.h"
#include "profile/formats/format.h"
#include "profile/top.h"

namespace sonde {
namespace {

constexpr int64_t kDefaultPageSize = 100;
constexpr int64_t kMaxPageSize = 1000;
constexpr size_t kMaxKeySize = 255;
constexpr Duration kProcessesTimeout = std::chrono::seconds(30);

struct Page {
  std::optional<int64_t> cursor;
  int64_t limit = kDefaultPageSize;

  // `items` were read with room for one more, which shows whether there is a next page.
  template <typename T>
  std::optional<int64_t> Trim(std::vector<T>& items, int64_t (*position)(const T&)) const {
    if (std::ssize(items) <= limit) return std::nullopt;
    items.pop_back();
    return position(items.back());
  }
};

Result<Page> PageOf(const Call& call) {
  Page page;
  if (const auto text = call.Query("limit")) {
    page.limit = ParseInteger<int64_t>(*text).value_or(0);
    if (page.limit < 1 || page.limit > kMaxPageSize) {
      return Fail(ErrorKind::kInvalid, "\"limit\" must be from 1 to {}", kMaxPageSize);
    }
  }
  if (const auto text = call.Query("cursor")) {
    page.cursor = ParseInteger<int64_t>(*text);
    if (!page.cursor) return Fail(ErrorKind::kInvalid, R"("cursor" must be a page's "next")");
  }
  return page;
}

Result<View> ViewOf(const Call& call) {
  return View::Parse({call.Query("where"), call.Query("by"), call.Query("call_site"),
                      call.Query("max_nodes"), call.Query("value")});
}

std::pair<std::string, std::string> CompleteHeader(const Session& session) {
  return {"Sonde-Complete", Judge(session).complete ? "true" : "false"};
}

// The only error of a view is a value that the profile lacks, which is the caller's mistake.
template <typename T>
Result<T> BlameCaller(Result<T> result) {
  if (result) return result;
  return Error{ErrorKind::kInvalid, result.error().message};
}

Status AnswerSession(const Call& call, int status, const Session& session, HttpFields headers) {
  SONDE_ASSIGN(std::string json, SessionJson(session));
  return call.Answer(status, std::move(json), std::move(headers));
}

Status GetHealth(const Call& call) { return call.Answer(200, "{\"status\":\"ok\"}\n"); }

Status GetOpenApi(const Call& call) { return call.Answer(200, OpenApiJson(Routes())); }

Status GetAgents(const Call& call) {
  SONDE_ASSIGN(const Page page, PageOf(call));
  SONDE_ASSIGN(const Selector selector, Selector::Parse(call.Query("agents").value_or("*")));
  SONDE_ASSIGN(auto agents, SelectAgents(call.services.store, selector, page.cursor.value_or(0),
                                         page.limit + 1));
  const auto next = page.Trim<AgentRecord>(agents, [](const auto& last) { return last.position; });
  return call.Answer(200, AgentsJson(agents, next, WallNow()));
}

Status GetProcesses(const Call& call) {
  SONDE_ASSIGN(const AgentRecord agent, FindAgent(call.services.store, call.id));
  const auto connection = call.services.registry.Find(agent.id);
  if (!connection) {
    return Fail(ErrorKind::kConflict, "agent {} is offline", Quote(agent.facts.name));
  }
  call.responder->SendAfter(kProcessesTimeout, ProblemResponse(504, "the agent did not answer"));
  connection->AskForProcesses([responder = call.responder](const Result<link::ProcessList>& list) {
    responder->Send(list ? JsonResponse(200, ProcessesJson(*list)) : ErrorResponse(list.error()));
  });
  return {};
}

Status PostSession(const Call& call) {
  SONDE_ASSIGN(const SessionRequest request, ParseSessionRequest(call.request.body));
  const std::optional<std::string> key(FindHeader(call.request.headers, "Idempotency-Key"));
  if (key && (key->empty() || key->size() > kMaxKeySize)) {
    return Fail(ErrorKind::kInvalid, "an Idempotency-Key must have from 1 to {} bytes",
                kMaxKeySize);
  }
  SONDE_ASSIGN(const Session session,
               call.services.sessions.Start(request, call.caller.token_id, key, WallNow()));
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
  SONDE_ASSIGN(const Session session, call.services.sessions.Cancel(call.id, WallNow()));
  return AnswerSession(call, 200, session, {});
}

Status GetProfile(const Call& call) {
  SONDE_ASSIGN(const View view, ViewOf(call));
  SONDE_ASSIGN(const Format format, FormatByName(call.Query("format").value_or("sonde")));
  SONDE_ASSIGN(const Session session, call.services.sessions.Find(call.id));
  SONDE_ASSIGN(const Profile whole, Aggregate(call.services.store, session, view.where));
  SONDE_ASSIGN(const Profile shown, BlameCaller(ApplyView(whole, view)));
  SONDE_ASSIGN(std::string bytes, RenderApplied(shown, view, format));
  const std::string disposition =
      fmt::format("attachment; filename=\"{}{}\"", session.record.id, FormatExtension(format));
  call.responder->Send(
      BodyResponse(200, FormatMediaType(format), std::move(bytes),
                   {{"Content-Disposition", disposition}, CompleteHeader(session)}));
  return {};
}

Status GetTop(const Call& call) {
  SONDE_ASSIGN(const View view, ViewOf(call));
  SONDE_ASSIGN(const Session session, call.services.sessions.Find(call.id));
  SONDE_ASSIGN(const Profile whole, Aggregate(call.services.store, session, view.where));
  SONDE_ASSIGN(const Top top, BlameCaller(ComputeTop(whole, view)));
  return call.Answer(200, TopJson(top), {CompleteHeader(session)});
}

Status PostToken(const Call& call) {
  SONDE_ASSIGN(TokenRequest request, ParseTokenRequest(call.request.body));
  SONDE_ASSIGN(const IssuedToken token,
               call.services.credentials.Issue(request.role, std::move(request.name), WallNow()));
  return call.Answer(201, TokenJson(token));
}

std::vector<Parameter> With(std::vector<Parameter> list, Parameter more) {
  list.push_back(more);
  return list;
}

std::vector<Route> MakeRoutes() {
  const std::vector<Parameter> page = {{"limit", "integer", "From 1 to 1000; 100 by default"},
                                       {"cursor", "string", "The `next` of the page before"}};
  const std::vector<Parameter> view = {
      {"where", "string", "Keeps the samples that match this selector"},
      {"by", "string", "Label keys to group by, separated by commas"},
      {"call_site", "string", "Keeps the stacks that start with these functions: a;b;c"},
      {"max_nodes", "integer", "Cuts the tree to this many nodes"},
      {"value", "string", "The value to show, such as samples"}};
  const Parameter agents = {"agents", "string", "A selector over the agents' labels"};
  const Parameter format = {"format", "string", "As for --format; sonde by default"};
  return {
      {"GET", "/healthz", std::nullopt, GetHealth, 200, "Tells that the controller is up"},
      {"GET", link::kLinkPath, Role::kAgent, nullptr, 101, "The WebSocket of an agent"},
      {"GET", "/api/v1/openapi.json", Role::kViewer, GetOpenApi, 200, "Describes every route"},
      {"GET", "/api/v1/agents", Role::kViewer, GetAgents, 200, "Lists agents", With(page, agents)},
      {"GET", "/api/v1/agents/{id}/processes", Role::kViewer, GetProcesses, 200,
       "Lists what an agent could profile"},
      {"GET", "/api/v1/sessions", Role::kViewer, GetSessions, 200, "Lists sessions", page},
      {"POST",
       "/api/v1/sessions",
       Role::kOperator,
       PostSession,
       201,
       "Starts a session",
       {},
       SessionFields()},
      {"GET", "/api/v1/sessions/{id}", Role::kViewer, GetSession, 200, "Shows a session"},
      {"POST", "/api/v1/sessions/{id}/cancel", Role::kOperator, PostCancel, 200,
       "Stops a session, keeping what it recorded"},
      {"GET", "/api/v1/sessions/{id}/profile", Role::kViewer, GetProfile, 200,
       "Gives a session's merged profile", With(view, format)},
      {"GET", "/api/v1/sessions/{id}/top", Role::kViewer, GetTop, 200,
       "Gives a session's weight per function", view},
      {"POST",
       "/api/v1/tokens",
       Role::kAdmin,
       PostToken,
       201,
       "Creates a token",
       {},
       TokenFields()},
  };
}

}  // namespace

std::optional<std::string> Call::Query(std::string_view name) const {
  const auto found = query.find(name);
  return found == query.end() ? std::nullopt : std::optional(found->second);
}

Status Call::Answer(int status, std::string json, HttpFields headers) const {
  responder->Send(JsonResponse(status, std::move(json), std::move(headers)));
  return {};
}

std::span<const Route> Routes() {
  static const std::vector<Route> kRoutes = MakeRoutes();
  return kRoutes;
}

}  // namespace sonde
