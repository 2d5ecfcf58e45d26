// The routes that ask agents for more detail of a session, and show how far they have come.
#include <algorithm>

#include "base/text.h"
#include "controller/api/json_reading.h"
#include "controller/api/json_writing.h"
#include "controller/api/routes.h"
#include "controller/query/refinement_progress.h"
#include "controller/query/refinements.h"
#include "controller/sessions/sessions.h"
#include "profile/filter.h"

namespace sonde {
namespace {

namespace json = boost::json;

std::vector<Parameter> RefineFields() {
  return {{"call_site", "string", "The functions from the root down: a;b;c"},
          {"upload_nodes", "integer", "For each window: 8192, or the session's if that is more"}};
}

Result<json::object> RefinementJson(Store& store, const Session& session,
                                    const RefinementRecord& refinement) {
  SONDE_ASSIGN(const auto runs, ProgressOfRefinement(store, session, refinement.cut));
  json::array list;
  for (const RefinedRun& run : runs) {
    list.push_back(
        json::object{{"agent", run.agent_name},
                     {"agent_id", run.agent_id},
                     {"state", run.state},
                     {"complete", run.complete()},
                     {"windows", json::object{{"total", run.windows}, {"refined", run.refined}}},
                     {"reason", run.reason}});
  }
  return json::object{{"cut", refinement.cut},
                      {"call_site", FormatCallSite(refinement.call_site)},
                      {"upload_nodes", refinement.upload_nodes},
                      {"created", FormatTime(refinement.created)},
                      {"ended", std::ranges::all_of(runs, &RefinedRun::ended)},
                      {"complete", std::ranges::all_of(runs, &RefinedRun::complete)},
                      {"runs", std::move(list)}};
}

Status PostRefine(const Call& call) {
  Services& services = call.services;
  SONDE_ASSIGN(const json::object body, ParseObject(call.request.body, RefineFields()));
  const std::optional<std::string> call_site = TextOf(body, "call_site");
  if (!call_site) return Fail(ErrorKind::kInvalid, R"("call_site" is needed, such as "main;run")");
  SONDE_ASSIGN(const Session session, services.sessions.Find(call.id));
  const int64_t nodes =
      IntegerOr(body, "upload_nodes",
                std::max<int64_t>(link::kDefaultUploadNodes, session.record.request.upload_nodes));
  SONDE_ASSIGN(const RefinementRecord refinement,
               RequestRefinement(services.store, session, *call_site, nodes, services.now()));
  for (const RunRecord& run : session.runs) services.sessions.Tell(run.agent_id);
  SONDE_ASSIGN(const json::object answer, RefinementJson(services.store, session, refinement));
  return call.Answer(200, JsonLine(answer));
}

Status GetRefinements(const Call& call) {
  Store& store = call.services.store;
  const std::optional<std::string> only = call.Query("cut");
  if (only && !ParseInteger<int64_t>(*only)) {
    return Fail(ErrorKind::kInvalid, R"("cut" must be the number of a refinement)");
  }
  SONDE_ASSIGN(const Session session, call.services.sessions.Find(call.id));
  SONDE_ASSIGN(const auto refinements, store.refinements().ListRefinements(session.record.id));
  json::array list;
  for (const RefinementRecord& refinement : refinements) {
    if (only && ParseInteger<int64_t>(*only) != refinement.cut) continue;
    SONDE_ASSIGN(json::object item, RefinementJson(store, session, refinement));
    list.push_back(std::move(item));
  }
  return call.Answer(200, JsonLine({{"refinements", std::move(list)}}));
}

}  // namespace

std::vector<Route> RefinementRoutes() {
  return {
      {.method = "POST",
       .path = "/api/v1/sessions/{id}/refine",
       .role = Role::kOperator,
       .handle = PostRefine,
       .success = 200,
       .summary = "Has agents cut one call site afresh from their spools",
       .body = RefineFields(),
       .audit = "session.refine"},
      {.method = "GET",
       .path = "/api/v1/sessions/{id}/refinements",
       .role = Role::kViewer,
       .handle = GetRefinements,
       .success = 200,
       .summary = "Lists a session's refinements, with each agent's progress",
       .query = {{"cut", "integer", "Only the refinement with this number"}}},
  };
}

}  // namespace sonde
