// Random stacks for property tests, and sums taken directly over them.
#pragma once

#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <functional>
#include <map>
#include <set>
#include <sstream>

#include "base/text.h"
#include "profile/encoding.h"
#include "tests/profile/examples.h"
#include "tests/support/test.h"

namespace sonde {

using Stacks = std::vector<ExampleStack>;
using Table = std::map<std::string, SelfAndTotal>;

// The seed is fixed, so a failure repeats.
template <typename Property>
void CheckProperty(Property property) {
  rc::detail::TestParams parameters;
  parameters.seed = 20240229;
  parameters.maxSuccess = 300;
  rc::detail::TestListenerAdapter quiet;
  const auto result =
      rc::detail::checkTestable(property, rc::detail::TestMetadata(), parameters, quiet);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  INFO(report.str());
  CHECK(result.template is<rc::detail::SuccessResult>());
}

inline int Pick(int lowest, int highest) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(lowest, highest + 1));
}

// Few names and small weights, so that recursion, shared paths and ties are common.
inline Stacks PickStacks() {
  Stacks stacks(Pick(0, 25));
  for (ExampleStack& stack : stacks) {
    for (int depth = Pick(0, 5); depth > 0; --depth) {
      stack.path += fmt::format("{}{:c}", stack.path.empty() ? "" : ";", 'a' + Pick(0, 3));
    }
    stack.cpu = Pick(1, 9);
    stack.samples = Pick(1, 3);
    stack.address = Pick(0, 1);
    if (const int tenant = Pick(0, 2); tenant > 0) stack.labels["tenant"] = std::to_string(tenant);
  }
  return stacks;
}

inline bool IsUnder(const std::string& path, const std::string& call_site) {
  return (path + ";").starts_with(call_site + ";");
}

inline Stacks Only(Stacks stacks, const std::function<bool(const ExampleStack&)>& keep) {
  std::erase_if(stacks, std::not_fn(keep));
  return stacks;
}

inline Stacks Labelled(const Stacks& stacks, const std::string& key, std::string_view value) {
  return Only(stacks, [&](const auto& stack) { return LabelValue(stack.labels, key) == value; });
}

inline int64_t Sum(const Stacks& stacks, int64_t ExampleStack::*value = &ExampleStack::cpu) {
  int64_t sum = 0;
  for (const ExampleStack& stack : stacks) sum += stack.*value;
  return sum;
}

inline Table Expected(const Stacks& stacks, int64_t ExampleStack::*value = &ExampleStack::cpu) {
  Table table;
  for (const ExampleStack& stack : stacks) {
    if (stack.path.empty()) continue;
    const std::vector<std::string_view> names = Split(stack.path, ';');
    table[std::string(names.back())].first += stack.*value;
    for (const auto& name : std::set<std::string>(names.begin(), names.end())) {
      table[name].second += stack.*value;
    }
  }
  return table;
}

inline Table Actual(const TopTable& top) {
  Table table;
  for (const TopFunction& function : top.functions) {
    table[function.name] = {function.self, function.total};
  }
  return table;
}

inline void AssertBounds(const TopTable& top, const Stacks& stacks) {
  RC_ASSERT(top.exact == (top.uncertainty == 0));
  if (top.exact) RC_ASSERT(Actual(top) == Expected(stacks));
  for (const auto& [name, truth] : Expected(stacks)) {
    const auto [self, total] = WeightOf(top, name);
    RC_ASSERT(self <= truth.first && truth.first <= self + top.uncertainty);
    RC_ASSERT(total <= truth.second && truth.second <= total + top.uncertainty);
  }
}

// Each path with its total, as the folded text shows them.
inline std::map<std::string, int64_t> NodeTotals(const Profile& profile) {
  std::map<std::string, int64_t> totals;
  const std::string folded = Folded(profile);
  for (const std::string_view line : Split(folded, '\n')) {
    if (line.empty() || line.starts_with("[no stack]")) continue;
    const size_t space = line.rfind(' ');
    std::string path;
    for (const std::string_view name : Split(line.substr(0, space), ';')) {
      path += (path.empty() ? "" : ";") + std::string(name);
      totals[path] += std::stoll(std::string(line.substr(space)));
    }
  }
  return totals;
}

inline Profile ThroughBytes(const Profile& profile) {
  return Must(DecodeProfile(Must(EncodeProfile(profile)), kMaxUploadBytes));
}

}  // namespace sonde
