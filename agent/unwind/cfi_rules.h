// Turns a row of call frame information into a rule. Any thread may call it.
#pragma once

#include "agent/cfi/rows.h"
#include "bpf/rule.h"

namespace sonde {

// SONDE_RULE_EXOTIC for a row that no rule expresses.
sonde_rule RuleForRow(const Fde& fde, const CfiRow& row);

// Whether the frame pointer's rule is that of a realigned frame.
bool IsSavedWhereItPoints(const RegisterRule& fp);

}  // namespace sonde
