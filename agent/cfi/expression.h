// Evaluates the DWARF expressions of call frame information. Any thread may call it.
#pragma once

#include <functional>
#include <optional>

#include "base/byte_reader.h"

namespace sonde {

// Each gives nothing when the value is not known.
struct ExpressionInputs {
  // By DWARF number, which may be any number. On x86-64, 16 is the instruction pointer.
  std::function<std::optional<uint64_t>(uint64_t number)> read_register;
  // `size` is 1 to 8 bytes, which are zero-extended.
  std::function<std::optional<uint64_t>(uint64_t address, size_t size)> read_memory;
};

// The top of the stack at the end. `pushed` goes on the stack first: the CFA, for a register's
// rule. Empty when an input is missing, or the expression is damaged or runs for too many steps.
std::optional<uint64_t> EvaluateExpression(Bytes expression, const ExpressionInputs& inputs,
                                           std::optional<uint64_t> pushed = std::nullopt);

}  // namespace sonde
