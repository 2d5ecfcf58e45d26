// A binary's rules, made on demand from its Go tables and its call frame information. Any thread
// may call these.
#pragma once

#include <optional>
#include <vector>

#include "agent/cfi/rows.h"
#include "agent/process/binary.h"
#include "bpf/rule.h"

namespace sonde {

struct RuleStart {
  ElfAddress address;
  sonde_rule rule;
};

// Ascending, the first at the start of `range`. Each holds up to the next, and differs from it.
std::vector<RuleStart> RulesIn(const Binary& binary, ElfRange range);

struct FullRule {
  sonde_rule rule = {.kind = SONDE_RULE_NO_DATA};
  std::optional<CfiRow> row;  // What `rule` was made from. An exotic rule always has one.
  bool is_signal_frame = false;
  bool is_damaged = false;  // There is no data because it cannot be read.
};

// Evaluates only the function at `address`.
FullRule RuleAt(const Binary& binary, ElfAddress address);

}  // namespace sonde
