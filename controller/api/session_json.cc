#include "controller/api/session_json.h"

#include <boost/json/parse.hpp>

#include "base/text.h"
#include "controller/api/json_writing.h"
#include "controller/sessions/overlap.h"
#include "controller/sessions/state.h"
#include "controller/sessions/uploads.h"

namespace sonde {
namespace {

namespace json = boost::json;

json::object TargetOf(const SessionRequest& request) {
  json::value value = true;
  if (request.target != "all") value = request.target_value;
  if (request.target == "pid") value = ParseInteger<int64_t>(request.target_value).value_or(0);
  json::object target;
  target[request.target] = std::move(value);
  return target;
}

Result<json::object> RunObject(const RunRecord& run, const RunShare& share) {
  std::string reason = ExplainRun(run);
  // Until then the choice between two recordings of a process can change.
  if (HasEnded(run.progress.state) && !share.reason.empty())
    reason += (reason.empty() ? "" : "; ") + share.reason;
  const RunProgress& progress = run.progress;
  SONDE_ASSIGN(Quality quality, QualityOf(progress));
  if (!progress.sampler.empty()) quality.samplers.insert(progress.sampler);
  return json::object{
      {"agent", run.agent_name},
      {"agent_id", run.agent_id},
      {"labels", ObjectOf(run.agent_labels)},
      {"online", run.presence.online},
      {"state", NameOf(progress.state)},
      {"reason", reason},
      {"started", progress.started ? json::value(FormatTime(*progress.started)) : json::value()},
      {"matched", OrNull(progress.matched)},
      {"windows", json::object{{"recorded", progress.windows_recorded},
                               {"committed", progress.windows_committed},
                               {"lost", WindowsLost(progress)}}},
      {"quality", json::parse(QualityJson(quality))}};
}

Result<json::object> SessionObject(const Session& session) {
  const SessionRequest& request = session.record.request;
  const Verdict verdict = Judge(session);
  json::object object{
      {"id", session.record.id},
      {"state", verdict.state},
      {"ended", verdict.ended},
      {"complete", verdict.complete},
      {"failed", verdict.failed},
      {"reason", verdict.reason},
      {"created", FormatTime(session.record.created)},
      {"agents", OrNull(request.agents)},
      {"target", TargetOf(request)},
      {"kind", request.kind},
      {"event", request.event},
      {"hz", request.hz},
      {"duration", FormatDuration(request.duration)},
      {"sampler", request.sampler},
      {"stacks", request.stacks},
      {"upload_nodes", request.upload_nodes},
      {"expires", request.expires ? json::value(FormatDuration(*request.expires)) : json::value()}};
  json::array& runs = object["runs"].emplace_array();
  const std::vector<RunShare> shares = ShareOut(session);
  for (size_t i = 0; i < shares.size(); ++i) {
    SONDE_ASSIGN(json::object item, RunObject(session.runs[i], shares[i]));
    runs.emplace_back(std::move(item));
  }
  return object;
}

}  // namespace

Result<std::string> SessionsJson(std::span<const Session> sessions, std::optional<int64_t> next) {
  json::array items;
  for (const Session& session : sessions) {
    SONDE_ASSIGN(json::object item, SessionObject(session));
    items.emplace_back(std::move(item));
  }
  return JsonLine({{"sessions", std::move(items)}, {"next", CursorJson(next)}});
}

Result<std::string> SessionJson(const Session& session) {
  SONDE_ASSIGN(const json::object object, SessionObject(session));
  return JsonLine(object);
}

}  // namespace sonde
