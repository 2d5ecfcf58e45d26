// Adds up the windows of runs for one query, reading one at a time. One thread at a time.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "controller/query/coverage.h"
#include "controller/query/query.h"
#include "controller/query/stored_window.h"
#include "controller/query/window_tally.h"
#include "controller/sessions/overlap.h"
#include "profile/merge.h"

namespace sonde {

struct RunPart {
  const SessionRecord* session = nullptr;
  const RunRecord* run = nullptr;
  RunShare share;
};

// The runs of `session` whose agents' labels do not rule out `where`. The others are not read, so
// they cost no time, blur no bound and add nothing to the quality.
std::vector<RunPart> PartsOf(const Session& session, const Selector& where);

class WindowSum {
 public:
  // Must outlive none of them. A `tally` gets the windows in place of the sum.
  WindowSum(Store& store, const Query& query, WindowTally* tally = nullptr)
      : store_(store), query_(query), tally_(tally) {}

  // All the runs of one agent. Where they overlap, the one that is first here counts. A window that
  // cannot be read is left out, and the result is then not complete.
  Status AddAgent(std::span<const RunPart> parts);

  void Note(std::string note) { notes_.insert(std::move(note)); }

  int64_t windows() const { return windows_; }

  QueryResult Finish() &&;

 private:
  struct AgentState {
    // For each boot that never connected, on its own clock; under "" for all others, on ours.
    std::map<std::string, TimeCoverage> coverage;
    bool overlaps_possible = false;
    bool has_snapshot = false;
  };

  Status AddRun(const RunPart& part, AgentState& agent);
  Status AddWindow(const RunPart& part, const WindowRecord& record, StoredWindow window,
                   AgentState& agent);
  void NoteUnreadable(const RunPart& part, int64_t windows, std::string_view why);
  Status Merge(const WindowRecord& record, Profile profile, std::span<const Cut> cuts,
               bool superseded);
  void ExplainEmpty(Profile& sum) const;

  Store& store_;
  const Query& query_;
  WindowTally* tally_;
  ProfileMerger merger_;
  NodeBounds bounds_;
  std::string value_ = query_.view.value;  // The one that `bounds_` is of.
  std::set<std::string> notes_;
  CoverageTally overlaps_;
  int64_t windows_ = 0;
  int64_t unreadable_ = 0;
  std::string first_failure_;
  bool crosses_edge_ = false;
  // To tell a typing error from an idle fleet.
  Labels keys_seen_;
  bool any_passed_where_ = false;
};

}  // namespace sonde
