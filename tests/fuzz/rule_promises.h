// What agent/unwind/rules.h promises about any binary.
#pragma once

#include <bit>

#include "agent/unwind/rules.h"
#include "tests/fuzz/target.h"

namespace sonde {

inline void CheckRules(const Binary& binary, ElfRange range) {
  if (range.start >= range.end) return;
  const std::vector<RuleStart> rules = RulesIn(binary, range);
  PROMISE(!rules.empty() && rules.front().address == range.start);
  PROMISE(rules.back().address < range.end);
  for (size_t i = 1; i < rules.size(); ++i) {
    PROMISE(rules[i - 1].address < rules[i].address);
    PROMISE(std::bit_cast<uint64_t>(rules[i - 1].rule) != std::bit_cast<uint64_t>(rules[i].rule));
  }
  for (size_t i = 0; i < rules.size(); i += 1 + rules.size() / 8) {
    const FullRule full = RuleAt(binary, rules[i].address);
    PROMISE(full.rule.kind != SONDE_RULE_MISSING);
    PROMISE(full.rule.kind != SONDE_RULE_EXOTIC || full.row);
  }
}

}  // namespace sonde
