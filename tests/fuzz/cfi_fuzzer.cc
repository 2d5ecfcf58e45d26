// Fuzzes the call frame information of an ELF file: FDEs, rows, expressions and the rules made from
// them, and the step out of the code that they leave undescribed.
#include "agent/cfi/expression.h"
#include "agent/unwind/frame_pointer_step.h"
#include "tests/fuzz/rule_promises.h"

namespace sonde {
namespace {

constexpr ElfRange kEverything = {{0}, {UINT64_MAX}};
constexpr size_t kMaxFdes = 32;

// Every word is the same return address.
struct UniformStack final : sonde_memory {
  bool Read(__u64, void* into, size_t size) const override {
    PROMISE(size <= sizeof word);
    std::memcpy(into, &word, size);
    return true;
  }

  uint64_t word = 0;
};

void Evaluate(Bytes expression) {
  static const ExpressionInputs inputs = {
      [](uint64_t number) { return number <= 16 ? std::optional(number << 12) : std::nullopt; },
      [](uint64_t address, size_t size) {
        PROMISE(size >= 1 && size <= 8);
        return address % 2 == 0 ? std::optional(~address) : std::nullopt;
      }};
  EvaluateExpression(expression, inputs, 0x7000);
}

void ReadRows(const Fde& fde) {
  ElfAddress next = fde.start;
  const bool is_whole = ForEachRow(fde, [&](const CfiRow& row) {
    PROMISE(row.start == next && row.start < row.end && row.end <= fde.end);
    PROMISE(row.return_address_register < kCfiRegisterCount);
    next = row.end;
    if (row.cfa.kind == CfaRule::Kind::kExpression) Evaluate(row.cfa.expression);
    for (const RegisterRule& rule : row.registers) {
      if (rule.kind >= RegisterRule::Kind::kExpression) Evaluate(rule.expression());
    }
  });
  PROMISE(!is_whole || next == fde.end);
  PROMISE(RowAt(fde, fde.end - 1).has_value() == (next == fde.end));
}

void StepOutOf(const Binary& binary, ElfAddress address, ElfAddress return_address) {
  UniformStack stack;
  stack.word = return_address.value;
  const CallerLocator locate = [&](uint64_t word) { return UserFrame{&binary, {word - 1}}; };
  sonde_cursor cursor = {address.value, 0x7000, 0x7010, 1};
  StepWithoutUnwindData({&binary, address, true}, {}, locate, cursor, stack);
}

void Read(const Binary& binary) {
  CheckRules(binary, kEverything);
  const EhFrameTable* table = binary.eh_frame();
  if (table == nullptr) return;
  size_t count = 0;
  table->ForEachFde(kEverything, [&](const Fde& fde) {
    PROMISE(fde.start < fde.end);
    if (++count > kMaxFdes) return;
    ReadRows(fde);
    if (const std::optional<Fde> next = table->Lookup(fde.end)) {
      PROMISE(next->start <= fde.end && fde.end < next->end);
      return;
    }
    PROMISE(fde.end.value == UINT64_MAX || table->GapAround(fde.end).Contains(fde.end));
    CheckRules(binary, {fde.end - 1, fde.end + 16});
    StepOutOf(binary, fde.end + count, fde.start + 5);
  });
}

}  // namespace
}  // namespace sonde

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto file = sonde::ElfFile::FromBytes(std::string(sonde::AsText({data, size})));
  if (file.ok()) sonde::Read(sonde::Binary(*file, "", nullptr));
  return 0;
}
