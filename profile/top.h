// Weight per function and per group of labels. Pure functions; any thread may call them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"
#include "profile/profile.h"
#include "profile/view.h"

namespace sonde {

struct TopFunction {
  std::string name;
  FrameKind kind = FrameKind::kUnknown;
  int64_t self = 0;
  int64_t total = 0;  // Recursion counts once.
};

struct TopTable {
  int64_t total = 0;
  // When not exact, the functions' weights are lower bounds, each short by at most `uncertainty`,
  // and an [other] row holds the self weight that belongs to no known function.
  bool exact = true;
  int64_t uncertainty = 0;
  std::vector<TopFunction> functions;  // By self weight, descending.
};

struct TopGroup : TopTable {
  Labels labels;  // One for each key of the view's `by`.
};

// Each row's `total` is the weight of the stacks in which it is next to `function`. A stack counts
// once in a row, and calls of `function` to itself are not listed.
struct FunctionCalls {
  TopFunction function;
  int64_t uncertainty = 0;  // The most by which a row is short.
  std::vector<TopFunction> callers;
  std::vector<TopFunction> callees;
};

struct TopOptions {
  bool by_total = false;  // Orders functions by total weight, not by self weight.
  std::optional<std::string> function;

  // Errors are ErrorKind::kInvalid.
  static Result<TopOptions> Parse(const std::optional<std::string>& sort,
                                  std::optional<std::string> function);
};

struct Top : TopTable {
  ValueType value;
  Quality quality;
  std::vector<std::string> by;
  std::vector<TopGroup> groups;  // By total, descending.
  std::optional<FunctionCalls> calls;
};

// `invert` and `max_nodes` play no part, as weights come from before a cut.
Result<Top> ComputeTop(const Profile& profile, const View& view = {});

// For a profile to which a view has been applied already.
Result<Top> ComputeTopOfApplied(const Profile& profile, const std::vector<std::string>& by,
                                const TopOptions& options = {});

// One JSON object and a line break.
std::string TopJson(const Top& top);

// A table of the first `max_rows` functions and groups, or of all for 0. Safe for a terminal.
// Names are shortened to fit `columns`, unless that is 0.
std::string TopText(const Top& top, size_t max_rows = 0, size_t columns = 0);

}  // namespace sonde
