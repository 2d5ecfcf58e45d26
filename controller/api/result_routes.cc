// The routes that give what sessions recorded.
#include "controller/api/responses.h"
#include "controller/api/routes.h"
#include "controller/query/aggregate.h"
#include "controller/sessions/sessions.h"
#include "controller/sessions/state.h"
#include "profile/formats/format.h"
#include "profile/top.h"

namespace sonde {
namespace {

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

}  // namespace

std::vector<Route> ResultRoutes() {
  const std::vector<Parameter> view = {
      {"where", "string", "Keeps the samples that match this selector"},
      {"by", "string", "Label keys to group by, separated by commas"},
      {"call_site", "string", "Keeps the stacks that start with these functions: a;b;c"},
      {"max_nodes", "integer", "Cuts the tree to this many nodes"},
      {"value", "string", "The value to show, such as samples"}};
  const Parameter format = {"format", "string", "As for --format; sonde by default"};
  return {
      {.method = "GET",
       .path = "/api/v1/sessions/{id}/profile",
       .role = Role::kViewer,
       .handle = GetProfile,
       .success = 200,
       .summary = "Gives a session's merged profile",
       .query = With(view, {format}),
       .cost = Cost::kHeavy},
      {.method = "GET",
       .path = "/api/v1/sessions/{id}/top",
       .role = Role::kViewer,
       .handle = GetTop,
       .success = 200,
       .summary = "Gives a session's weight per function",
       .query = view,
       .cost = Cost::kHeavy},
  };
}

}  // namespace sonde
