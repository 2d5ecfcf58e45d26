#include <algorithm>

#include "base/text.h"
#include "profile/top.h"
#include "profile/value_text.h"

namespace sonde {
namespace {

std::string FunctionsJson(const TopTable& table) {
  return CommaList(table.functions, [](const TopFunction& function) {
    return fmt::format(R"({{"name": {}, "kind": "{}", "self": {}, "total": {}}})",
                       JsonString(function.name), FrameKindName(function.kind), function.self,
                       function.total);
  });
}

std::string TotalsJson(const TopTable& table) {
  return fmt::format(R"("total": {}, "exact": {}, "uncertainty": {})", table.total, table.exact,
                     table.uncertainty);
}

std::string GroupJson(const TopGroup& group) {
  const std::string labels = CommaList(group.labels, [](const auto& label) {
    return JsonString(label.first) + ": " + JsonString(label.second);
  });
  return fmt::format(R"({{"labels": {{{}}}, {}, "functions": [{}]}})", labels, TotalsJson(group),
                     FunctionsJson(group));
}

size_t Shown(size_t rows, size_t max_rows) {
  return max_rows == 0 ? rows : std::min(rows, max_rows);
}

std::string LeftOut(size_t rows, size_t shown, std::string_view what) {
  if (rows == shown) return "";
  return fmt::format("... and {} more {}{}\n", rows - shown, what, rows - shown == 1 ? "" : "s");
}

std::string WeightColumns(int64_t weight, int64_t whole, const Top& top) {
  return fmt::format("{:>10} {:>6}", FormatWeight(weight, top.value.unit),
                     FormatShare(weight, whole));
}

std::string FunctionsText(const TopTable& table, const Top& top, size_t max_rows) {
  std::string text = fmt::format("{:>17}  {:>17}  FUNCTION\n", "SELF", "TOTAL");
  const size_t shown = Shown(table.functions.size(), max_rows);
  for (const TopFunction& function : std::span(table.functions).first(shown)) {
    text += fmt::format("{}  {}  {}{}\n", WeightColumns(function.self, table.total, top),
                        WeightColumns(function.total, table.total, top), Printable(function.name),
                        function.kind == FrameKind::kKernel ? "_[k]" : "");
  }
  text += LeftOut(table.functions.size(), shown, "function");
  if (table.exact) return text;
  return text +
         fmt::format("These are lower bounds: the tree was cut, and each may lack up to {}.\n",
                     FormatWeight(table.uncertainty, top.value.unit));
}

std::string GroupName(const TopGroup& group, const Top& top) {
  return CommaList(top.by, [&](const std::string& key) {
    return Printable(key) + "=" + Printable(LabelValue(group.labels, key));
  });
}

}  // namespace

std::string TopJson(const Top& top) {
  const std::string groups =
      top.by.empty() ? "" : fmt::format(R"(, "groups": [{}])", CommaList(top.groups, GroupJson));
  return fmt::format(R"({{"value": {}, "unit": {}, {}, "quality": {}, "functions": [{}]{}}})"
                     "\n",
                     JsonString(top.value.name), JsonString(top.value.unit), TotalsJson(top),
                     QualityJson(top.quality), FunctionsJson(top), groups);
}

std::string TopText(const Top& top, size_t max_rows) {
  std::string text;
  if (!top.by.empty()) {
    text = fmt::format("{:>17}  GROUP\n", "TOTAL");
    const size_t shown = Shown(top.groups.size(), max_rows);
    for (const TopGroup& group : std::span(top.groups).first(shown)) {
      text += WeightColumns(group.total, top.total, top) + "  " + GroupName(group, top) + "\n";
    }
    text += LeftOut(top.groups.size(), shown, "group") + "\n";
  }
  return text + FunctionsText(top, top, max_rows);
}

}  // namespace sonde
