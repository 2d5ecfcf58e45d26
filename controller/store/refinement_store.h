// The part of the Store that holds refinements and their cuts.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "controller/store/window_store.h"

namespace sonde {

struct RefinementRecord {
  std::string session_id;
  int64_t cut = 0;
  std::vector<std::string> call_site;
  int64_t upload_nodes = 0;
  WallTime created;
};

// What one agent has done for a refinement.
struct RefinementAnswer {
  std::string agent_id;
  int64_t windows = 0;                // Its cuts that are stored.
  std::optional<std::string> reason;  // Once it has reported: why some are not, or empty.
};

class RefinementStore {
 public:
  virtual ~RefinementStore() = default;

  // Does nothing if its session has that cut, or `limit` refinements, already.
  virtual Status AddRefinement(const RefinementRecord& refinement, int64_t limit) = 0;
  // Oldest first.
  virtual Result<std::vector<RefinementRecord>> ListRefinements(std::string_view session_id) = 0;
  // The oldest of those that the agent has not reported on, for its finished runs with windows.
  virtual Result<std::vector<RefinementRecord>> ListRefinementsDue(std::string_view agent_id,
                                                                   int64_t limit) = 0;

  // Does nothing unless there are such a refinement and run, and no report yet.
  virtual Status AddReport(std::string_view session_id, int64_t cut, std::string_view agent_id,
                           std::string_view reason) = 0;
  // One for each run of the session.
  virtual Result<std::vector<RefinementAnswer>> ListAnswers(std::string_view session_id,
                                                            int64_t cut) = 0;

  virtual Result<bool> IsWindowOf(const WindowId& window, std::string_view session_id) = 0;
  // Does nothing if that cut is there already, or the window is not.
  virtual Status AddCut(const WindowId& window, int64_t cut, std::string_view profile) = 0;
  virtual Result<bool> HasCut(const WindowId& window, int64_t cut) = 0;
  virtual Result<std::optional<std::string>> ReadCut(const WindowId& window, int64_t cut) = 0;

  // The ids of up to `limit` sessions of `kind` that have a window which touches the range.
  virtual Result<std::vector<std::string>> ListSessionsBetween(WallTime from, WallTime to,
                                                               std::string_view kind,
                                                               int64_t limit) = 0;
};

}  // namespace sonde
