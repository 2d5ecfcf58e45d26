#include "controller/query/aggregate.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "controller/fleet/agents.h"
#include "controller/sessions/overlap.h"
#include "controller/sessions/state.h"
#include "controller/store/window_store.h"
#include "profile/encoding.h"
#include "profile/filter.h"
#include "profile/merge.h"
#include "profile/view.h"

namespace sonde {
namespace {

bool RulesOut(const Selector& where, Labels agent) {
  // On a sample these keys keep the recorder's meaning, whatever the agent's labels say.
  std::erase_if(agent, [](const auto& label) { return IsBuiltInLabel(label.first); });
  return where.RulesOut(agent);
}

// Totals stay exact, as a cut keeps them for each label set.
Result<Profile> WithoutProcesses(Profile rest, const std::vector<std::string>& pids) {
  constexpr size_t kPidsPerSelector = 64;
  for (size_t i = 0; i < pids.size();) {
    std::string others = "pid!=" + pids[i];
    while (++i < pids.size() && i % kPidsPerSelector != 0) others += ",pid!=" + pids[i];
    SONDE_ASSIGN(const Selector selector, Selector::Parse(others));
    rest = Filter(rest, selector, {});
  }
  Quality& quality = rest.quality;
  if (std::ranges::any_of(rest.label_sets, [](const Labels& set) {
        return LabelValue(set, "pid") == kOverflowLabel;
      })) {
    quality.notes.insert(
        "a window had too many processes to tell apart, so one with the SDK may count twice");
  }
  const Result<size_t> samples = rest.FindValue("samples");
  if (!samples || quality.samples == 0) return rest;
  // The other counts are not kept by process, so they keep their proportions.
  const auto kept = static_cast<uint64_t>(rest.Total(*samples));
  const double share =
      std::min(1.0, static_cast<double>(kept) / static_cast<double>(quality.samples));
  const auto scale = [&](uint64_t& count) {
    count = static_cast<uint64_t>(std::llround(std::min(static_cast<double>(count), 1e18) * share));
  };
  quality.samples = kept;
  for (uint64_t* count :
       {&quality.in_kernel, &quality.unnamed, &quality.labels_clipped, &quality.labels_unreadable})
    scale(*count);
  for (auto& [reason, count] : quality.incomplete) scale(count);
  std::erase_if(quality.incomplete, [](const auto& entry) { return entry.second == 0; });
  return rest;
}

Status AddWindow(Store& store, const WindowRecord& window, const RunShare& share,
                 const MergeOptions& options, ProfileMerger& merger) {
  SONDE_ASSIGN(const auto bytes, store.windows().ReadWindow(window.id));
  if (!bytes) return Fail("it is gone");
  SONDE_ASSIGN(Profile profile, DecodeProfile(*bytes, kMaxUploadBytes));
  if (!share.pids_left_out.empty()) {
    SONDE_ASSIGN(profile, WithoutProcesses(std::move(profile), share.pids_left_out));
  }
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
  const std::vector<RunShare> shares = ShareOut(session);
  std::set<std::string> notes;
  for (size_t i = 0; i < shares.size(); ++i) {
    const RunRecord& run = session.runs[i];
    MergeOptions options{.labels = LabelsOfAgent(run.agent_name, run.agent_labels)};
    if (RulesOut(where, options.labels)) continue;
    any_agent = true;
    if (!shares[i].reason.empty())
      notes.insert(fmt::format("agent {}: {}", Quote(run.agent_name), shares[i].reason));
    if (shares[i].left_out) continue;
    SONDE_ASSIGN(const auto windows, store.windows().ListWindows(session.record.id, run.agent_id));
    for (const WindowRecord& window : windows) {
      options.superseded = &window != &windows.back();
      // Whatever its kind, this is not a mistake in the query.
      if (const Status added = AddWindow(store, window, shares[i], options, merger); !added) {
        return Fail("cannot add a window of agent {}: {}", Quote(run.agent_name),
                    added.error().message);
      }
    }
  }
  Profile profile = std::move(merger).Finish();
  profile.quality.Merge({.notes = notes});
  if (!any_agent) profile.quality.notes.insert("no agent of the session matches " + where.text());
  ExplainEmptyFilter(profile, where);
  if (!verdict.complete) {
    profile.quality.notes.insert(
        fmt::format("session {} is not complete: {}", session.record.id, verdict.reason));
  }
  return profile;
}

}  // namespace sonde
