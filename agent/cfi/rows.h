// Runs an FDE's instructions, giving rows: how to find the caller's registers over a range of code.
// Nothing is allocated. Any thread may call these. Rows point into the FDE's file.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "agent/cfi/fde.h"

namespace sonde {

// Rules are kept for the DWARF registers below this number: rax to r15 and the return address (16)
// on x86-64; x0 to x30 and sp (31) on arm64.
inline constexpr size_t kCfiRegisterCount = 32;

struct RegisterRule {
  enum class Kind : uint8_t {
    kUnspecified,      // Never mentioned, so the ABI decides.
    kUndefined,        // For the return address, this marks the thread's entry point.
    kSameValue,        //
    kOffset,           // Saved at CFA + value.
    kValueOffset,      // Is CFA + value.
    kRegister,         // Is in the register numbered `value`, which may be any number.
    kExpression,       // Saved at the address that expression() gives, with the CFA pushed first.
    kValueExpression,  // Is what expression() gives, with the CFA pushed first.
  };

  Kind kind = Kind::kUnspecified;
  int32_t value = 0;  // For an expression, its size.
  const uint8_t* expression_start = nullptr;

  Bytes expression() const { return {expression_start, static_cast<size_t>(value)}; }
};

// The canonical frame address: the caller's stack pointer.
struct CfaRule {
  enum class Kind : uint8_t { kUnspecified, kRegisterOffset, kExpression };

  Kind kind = Kind::kUnspecified;
  uint32_t register_number = 0;  // May be any number.
  int64_t offset = 0;
  Bytes expression;
};

struct CfiRow {
  ElfAddress start;
  ElfAddress end;
  CfaRule cfa;
  std::array<RegisterRule, kCfiRegisterCount> registers;
  uint8_t return_address_register = 0;    // Always an index of `registers`.
  bool return_address_is_signed = false;  // By arm64's pointer authentication.

  const RegisterRule& return_address() const { return registers[return_address_register]; }
};

// Visits rows that are not empty, ascend, and cover the FDE exactly. Neighbours may be equal. A row
// is valid only during its visit. False if the instructions are damaged or unknown: the rows before
// that point have been visited, and the rest of the function has none.
bool ForEachRow(const Fde& fde, const std::function<void(const CfiRow&)>& visit);

// Runs the instructions only as far as `address`.
std::optional<CfiRow> RowAt(const Fde& fde, ElfAddress address);

}  // namespace sonde
