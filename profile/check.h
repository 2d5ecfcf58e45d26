// Decides whether a new profile is worse than its base by more than noise. Pure functions.
#pragma once

#include <string>
#include <vector>

#include "profile/diff.h"

namespace sonde {

struct CheckOptions {
  double threshold = 1;        // Percentage points of a function's share.
  bool absolute = false;       // Also gates the profile's total.
  double total_threshold = 5;  // Percent of the base's total.
  bool complete = true;        // Whether both profiles hold all that was recorded.
};

enum class CheckVerdict { kPass, kRegression, kInconclusive };

struct Regression {
  std::string name;
  bool self = false;  // Otherwise its total grew.
  double base = 0;    // Shares, in percent.
  double next = 0;
};

struct CheckReport {
  CheckVerdict verdict = CheckVerdict::kPass;
  std::vector<Regression> regressions;  // Without the callers that they explain.
  bool total_regressed = false;
  size_t functions = 0;
  double samples_needed = 0;        // On each side.
  std::vector<std::string> doubts;  // Each rules out a pass.
};

// docs/comparing.md describes the test.
CheckReport Check(const Comparison& comparison, const CheckOptions& options);

enum class CheckFormat { kText, kJson, kMarkdown };

std::string FormatCheck(const Comparison& comparison, const CheckOptions& options,
                        const CheckReport& report, CheckFormat format);

}  // namespace sonde
