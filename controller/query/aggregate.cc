#include "controller/query/aggregate.h"

#include <algorithm>

#include "base/text.h"
#include "controller/fleet/agents.h"
#include "controller/sessions/state.h"
#include "profile/encoding.h"
#include "profile/merge.h"
#include "profile/view.h"

namespace sonde {
namespace {

bool RulesOut(const Selector& where, Labels agent) {
  // On a sample these keys keep the recorder's meaning, whatever the agent's labels say.
  std::erase_if(agent, [](const auto& label) { return IsBuiltInLabel(label.first); });
  return where.RulesOut(agent);
}

Status AddWindow(Store& store, const WindowRecord& window, const MergeOptions& options,
                 ProfileMerger& merger) {
  SONDE_ASSIGN(const auto bytes, store.ReadWindow(window.id));
  if (!bytes) return Fail("it is gone");
  SONDE_ASSIGN(Profile profile, DecodeProfile(*bytes, kMaxUploadBytes));
  profile.start = window.start;
  profile.end = window.end;
  if (window.estimated) {
    profile.quality.notes.insert(
        "some times are estimated, as an agent rebooted before it could report its clock");
  }
  return merger.Add(profile, options);
}

// The client gets only what passes the filter, and could not tell a typing error from an idle
// fleet.
void ExplainEmptyFilter(Profile& profile, const Selector& where) {
  const auto passes = [&](const Stack& stack) {
    return where.Matches(profile.label_sets[stack.labels]);
  };
  if (profile.stacks.empty() || std::ranges::any_of(profile.stacks, passes)) return;
  profile.quality.notes.insert("no sample matches " + where.text());
  for (const std::string& warning : ViewWarnings(profile, {.where = where})) {
    profile.quality.notes.insert(warning);
  }
}

}  // namespace

Result<Profile> Aggregate(Store& store, const Session& session, const Selector& where) {
  const Verdict verdict = Judge(session);
  if (verdict.failed) {
    return Fail(ErrorKind::kConflict, "session {} has no result: {}", session.record.id,
                verdict.reason);
  }
  ProfileMerger merger;
  bool any_agent = false;
  for (const RunRecord& run : session.runs) {
    MergeOptions options{.labels = LabelsOfAgent(run.agent_name, run.agent_labels)};
    if (RulesOut(where, options.labels)) continue;
    any_agent = true;
    SONDE_ASSIGN(const auto windows, store.ListWindows(session.record.id, run.agent_id));
    for (const WindowRecord& window : windows) {
      options.superseded = &window != &windows.back();
      // Whatever its kind, this is not a mistake in the query.
      if (const Status added = AddWindow(store, window, options, merger); !added) {
        return Fail("cannot add a window of agent {}: {}", Quote(run.agent_name),
                    added.error().message);
      }
    }
  }
  Profile profile = std::move(merger).Finish();
  if (!any_agent) profile.quality.notes.insert("no agent of the session matches " + where.text());
  ExplainEmptyFilter(profile, where);
  if (!verdict.complete) {
    profile.quality.notes.insert(
        fmt::format("session {} is not complete: {}", session.record.id, verdict.reason));
  }
  return profile;
}

}  // namespace sonde
