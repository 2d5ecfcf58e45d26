#include "profile/formats/pprof_labels.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"

namespace sonde::pprof {
namespace {

// Those that pprof scales. Anything else after a number is taken for a text.
constexpr auto kUnits = std::to_array<std::string_view>(
    {"bytes", "kilobytes", "megabytes", "gigabytes", "nanoseconds", "microseconds", "milliseconds",
     "seconds", "minutes", "hours", "byte", "kb", "mb", "gb", "ns", "us", "ms"});

// The keys that pprof takes to be in bytes when they have no unit.
bool IsSize(std::string_view key) {
  return key == "bytes" || key == "request" || key == "alignment";
}

std::string NumberText(int64_t number, std::string_view unit) {
  return fmt::format("{}{}{}", number, unit.empty() ? "" : " ", unit);
}

Label ToPprofLabel(std::string_view key, std::string_view value) {
  const size_t space = value.find(' ');
  const std::string_view unit = space == std::string_view::npos ? "" : value.substr(space + 1);
  const std::optional<int64_t> number = ParseInteger<int64_t>(value.substr(0, space));
  // A zero with no unit would be no label at all.
  const bool numeric =
      number && NumberText(*number, unit) == value &&
      (unit.empty() ? IsSize(key) && *number != 0 : std::ranges::count(kUnits, unit) > 0);
  return numeric ? Label{.key = key, .number = *number, .unit = unit} : Label{key, value};
}

}  // namespace

Labels FromPprofLabels(std::span<const Label> labels) {
  Labels result;
  std::map<std::string_view, size_t> counts;
  for (const Label& label : labels) {
    if (label.text.empty() && label.number == 0 && label.unit.empty()) continue;
    std::string key(label.key);
    while (result.contains(key)) key = fmt::format("{}#{}", label.key, ++counts[label.key] + 1);
    result[key] =
        label.text.empty() ? NumberText(label.number, label.unit) : std::string(label.text);
  }
  return result;
}

std::vector<Label> ToPprofLabels(const Labels& labels) {
  std::vector<Label> result;
  std::set<std::string_view> repeats;
  for (const auto& [key, value] : labels) {
    if (value.empty() || repeats.contains(key)) continue;
    result.push_back(ToPprofLabel(key, value));
    for (size_t count = 2;; ++count) {
      const auto repeat = labels.find(fmt::format("{}#{}", key, count));
      if (repeat == labels.end() || repeat->second.empty()) break;
      repeats.insert(repeat->first);
      result.push_back(ToPprofLabel(key, repeat->second));
    }
  }
  return result;
}

}  // namespace sonde::pprof
