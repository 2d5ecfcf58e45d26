// The report of a check as text, JSON and Markdown.
#include "base/text.h"
#include "profile/check.h"
#include "profile/value_text.h"

namespace sonde {
namespace {

// A character reference is never markup, nor the end of a table's cell.
std::string MarkdownText(std::string_view text) {
  std::string escaped;
  for (const char byte : Printable(text)) {
    const bool markup = std::string_view("\\`*_[]<>|&~!#@$:").find(byte) != std::string_view::npos;
    escaped += markup ? fmt::format("&#{};", static_cast<int>(byte)) : std::string(1, byte);
  }
  return escaped;
}

}  // namespace

std::string FormatCheck(const Comparison& comparison, const CheckOptions& options,
                        const CheckReport& report, CheckFormat format) {
  const auto& [base, next] = comparison.sides;
  const std::string_view verdict = report.verdict == CheckVerdict::kPass         ? "pass"
                                   : report.verdict == CheckVerdict::kRegression ? "regression"
                                                                                 : "inconclusive";
  if (format == CheckFormat::kJson) {
    const auto row = [](const Regression& one) {
      return fmt::format(R"({{"name":{},"measure":"{}","base_percent":{},"new_percent":{}}})",
                         JsonString(one.name), one.self ? "self" : "total", one.base, one.next);
    };
    return fmt::format(
        R"({{"version":1,"verdict":"{}","threshold":{},"functions":{},"unit":{},"base_total":{},)"
        R"("new_total":{},"base_samples":{:.0f},"new_samples":{:.0f},"samples_needed":{:.0f},)"
        R"("total_regressed":{},"regressions":[{}],"doubts":[{}],"notes":[{}]}})"
        "\n",
        verdict, options.threshold, report.functions, JsonString(next.value.unit), base.total,
        next.total, base.samples, next.samples, report.samples_needed, report.total_regressed,
        CommaList(report.regressions, row), CommaList(report.doubts, JsonString),
        CommaList(comparison.notes, JsonString));
  }
  const bool markdown = format == CheckFormat::kMarkdown;
  const auto safe = markdown ? MarkdownText : Printable;
  std::string text = fmt::format(
      "{}Profile check: {}\n\nCompared {} functions with a threshold of {} pt. Total: {} in base, "
      "{} in new{}.\n",
      markdown ? "### " : "", verdict, report.functions, options.threshold,
      safe(FormatWeight(base.total, base.value.unit)),
      safe(FormatWeight(next.total, next.value.unit)),
      report.total_regressed ? ", which is a regression" : "");
  if (!report.regressions.empty()) {
    text += markdown ? "\n| Growth | Base | New | Share | Function |\n|--:|--:|--:|---|---|\n"
                     : "\n    GROWTH     BASE      NEW  SHARE  FUNCTION\n";
  }
  for (const Regression& one : report.regressions) {
    text += fmt::format(fmt::runtime(markdown ? "| {:+.2f} pt | {:.2f}% | {:.2f}% | {} | {} |\n"
                                              : "{:+7.2f} pt {:7.2f}% {:7.2f}%  {:5}  {}\n"),
                        one.next - one.base, one.base, one.next, one.self ? "self" : "total",
                        safe(one.name));
  }
  if (!report.doubts.empty() || !comparison.notes.empty()) text += "\n";
  for (const std::string& doubt : report.doubts) text += "- " + safe(doubt) + "\n";
  for (const std::string& note : comparison.notes) text += "- " + safe(note) + "\n";
  return text;
}

}  // namespace sonde
