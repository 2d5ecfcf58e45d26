#include "controller/query/refinement_progress.h"

#include <map>

#include "controller/store/store.h"
#include "schema/link_message.h"

namespace sonde {
namespace {

struct Standing {
  std::string_view state;
  std::string reason;
};

Standing OfUnanswered(const RunRecord& run, const std::optional<AgentRecord>& agent) {
  if (!agent || agent->revoked) return {"gone", "the agent was revoked or removed"};
  if (run.embedded && (!agent->presence.online || agent->facts.leftover)) {
    return {"gone", "the process with the SDK has gone, and its spool with it"};
  }
  if (!agent->facts.Has(link::kFeatureRefine)) {
    return {"unsupported", "the agent is too old to refine; it will if it is upgraded"};
  }
  if (!agent->presence.online) return {"pending", "the agent is offline"};
  return {"pending", run.progress.finished ? "" : "its run has not finished"};
}

}  // namespace

Result<std::vector<RefinedRun>> ProgressOfRefinement(Store& store, const Session& session,
                                                     int64_t cut) {
  SONDE_ASSIGN(const auto list, store.refinements().ListAnswers(session.record.id, cut));
  std::map<std::string, RefinementAnswer> answers;
  for (const RefinementAnswer& answer : list) answers[answer.agent_id] = answer;
  std::vector<RefinedRun> runs;
  for (const RunRecord& run : session.runs) {
    const int64_t windows = run.progress.windows_committed;
    if (windows == 0 && HasEnded(run.progress.state)) continue;
    const RefinementAnswer& answer = answers[run.agent_id];
    Standing standing{"done", ""};
    if (!answer.reason) {
      SONDE_ASSIGN(const auto agent, store.fleet().FindAgent(run.agent_id));
      standing = OfUnanswered(run, agent);
    } else if (answer.windows < windows) {
      standing.reason = answer.reason->empty() ? "the agent did not say why" : *answer.reason;
    }
    runs.push_back({run.agent_id, run.agent_name, standing.state, windows, answer.windows,
                    std::move(standing.reason)});
  }
  return runs;
}

}  // namespace sonde
