// sonde check: fails when a new profile is worse than its base.
#include "profile/check.h"

#include <cstdlib>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/compared_inputs.h"
#include "cli/session_result.h"

namespace sonde {
namespace {

constexpr int kExitRegression = 3;
constexpr int kExitTooFewSamples = 4;

struct CheckFlags : ComparedFlags {
  std::string threshold = fmt::format("{}", CheckOptions().threshold);
  std::optional<std::string> total_threshold;
  std::string format = "text";
  bool absolute = false;
};

Result<double> ParsePercent(std::string_view flag, const std::string& text) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (*end == '\0' && number >= 0.001 && number < 100) return number;
  return Fail(ErrorKind::kInvalid, "{} must be a number from 0.001 to below 100, not {}", flag,
              Quote(text));
}

Result<CheckFormat> ParseFormat(const std::string& name) {
  if (name == "text") return CheckFormat::kText;
  if (name == "json") return CheckFormat::kJson;
  if (name == "markdown") return CheckFormat::kMarkdown;
  return Fail(ErrorKind::kInvalid, "--format must be text, json or markdown, not {}", Quote(name));
}

Result<int> RunCheck(const CheckFlags& flags) {
  CheckOptions options{.absolute = flags.absolute || flags.total_threshold.has_value()};
  SONDE_ASSIGN(options.threshold, ParsePercent("--threshold", flags.threshold));
  if (flags.total_threshold) {
    SONDE_ASSIGN(options.total_threshold,
                 ParsePercent("--total-threshold", *flags.total_threshold));
  }
  SONDE_ASSIGN(const CheckFormat format, ParseFormat(flags.format));
  SONDE_ASSIGN(const View view, View::Parse(flags.view));
  if (!view.by.empty()) {
    return Fail(ErrorKind::kInvalid, "check does not take --by; choose a group with --where");
  }
  SONDE_ASSIGN(const ComparedInputs inputs, ReadCompared(flags, view));
  options.complete = inputs.complete;
  SONDE_ASSIGN(const Comparison comparison, Compare(inputs.base, inputs.next, view.ForTables()));
  const CheckReport report = Check(comparison, options);
  SONDE_TRY(PrintResult(FormatCheck(comparison, options, report, format)));
  if (!inputs.complete) return kExitIncomplete;
  if (report.verdict == CheckVerdict::kRegression) return kExitRegression;
  return report.verdict == CheckVerdict::kPass ? kExitSuccess : kExitTooFewSamples;
}

}  // namespace

void AddCheckCommand(Command& sonde) {
  Command& command = sonde.AddCommand("check", "Fail if a function's share grew beyond noise");
  auto& flags = command.Keep<CheckFlags>();
  command.AddOption("--threshold", "POINTS", &flags.threshold,
                    "The growth in a function's share to allow, in percentage points");
  command.AddFlag("--absolute", &flags.absolute, "Also fail if the total grew");
  command.AddOption("--total-threshold", "PERCENT", &flags.total_threshold,
                    "The growth in the total to allow, by default 5; implies --absolute");
  command.AddOption("--format", "FORMAT", &flags.format, "text, json or markdown");
  AddComparedFlags(command, &flags);
  command.SetFooter("Exits with 3 for a regression, and 4 if the samples are too few to tell.");
  command.OnRun([&flags] { return RunCheck(flags); });
}

}  // namespace sonde
