#include "tests/agent/cfi/libdw_frames.h"

#include <dwarf.h>
#include <fcntl.h>

#include <stdexcept>
#include <vector>

namespace sonde {
namespace {

using Kind = RegisterRule::Kind;
using Operations = std::span<const Dwarf_Op>;

bool IsRegisterOffset(uint8_t atom) { return atom >= DW_OP_breg0 && atom <= DW_OP_breg31; }

// An operation with an operand that is not listed fails the comparison at the next one.
uint64_t ReadOperand(uint8_t atom, ByteReader& reader) {
  if (IsRegisterOffset(atom) || atom == DW_OP_consts) return reader.ReadSleb128();
  if (atom == DW_OP_plus_uconst || atom == DW_OP_constu) return reader.ReadUleb128();
  if (atom == DW_OP_const1u) return reader.Read<uint8_t>();
  if (atom == DW_OP_const1s) return reader.Read<int8_t>();
  return atom == DW_OP_const4s ? reader.Read<int32_t>() : 0;
}

bool ExpressionEquals(Bytes expression, Operations operations) {
  ByteReader reader(expression);
  for (const Dwarf_Op& operation : operations) {
    if (reader.Read<uint8_t>() != operation.atom) return false;
    if (ReadOperand(operation.atom, reader) != operation.number) return false;
  }
  return reader.ok() && reader.empty();
}

uint64_t Combine(uint8_t atom, uint64_t left, uint64_t right) {
  if (atom == DW_OP_plus) return left + right;
  if (atom == DW_OP_mul) return left * right;
  if (atom == DW_OP_and) return left & right;
  if (atom == DW_OP_shl) return left << right;
  if (atom == DW_OP_ge) return static_cast<int64_t>(left) >= static_cast<int64_t>(right);
  throw std::runtime_error("the test cannot evaluate DW_OP " + std::to_string(atom));
}

// Apart from ours, and only for what the tested libraries hold.
uint64_t Evaluate(Operations operations, const SyntheticThread& thread, uint64_t cfa) {
  std::vector<uint64_t> stack;
  for (const auto& [atom, number, number2, offset] : operations) {
    if (atom == DW_OP_call_frame_cfa) {
      stack.push_back(cfa);
    } else if (atom == DW_OP_bregx) {
      stack.push_back(thread.Register(number) + number2);
    } else if (IsRegisterOffset(atom)) {
      stack.push_back(thread.Register(atom - DW_OP_breg0) + number);
    } else if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
      stack.push_back(atom - DW_OP_lit0);
    } else if (atom == DW_OP_plus_uconst) {
      stack.back() += number;
    } else if (atom == DW_OP_deref) {
      stack.back() = SyntheticThread::Word(stack.back());
    } else if (atom != DW_OP_stack_value) {
      const uint64_t right = stack.back();
      stack.pop_back();
      stack.back() = Combine(atom, stack.back(), right);
    }
  }
  return stack.back();
}

// libdw gives every rule as an expression, with one for the CFA in front of the file's own.
struct LibdwRule {
  LibdwRule(Dwarf_Frame* frame, int number) {
    Dwarf_Op* first = nullptr;
    size_t count = 0;
    if (dwarf_frame_register(frame, number, storage.data(), &first, &count) != 0) {
      throw std::runtime_error(dwarf_errmsg(-1));
    }
    operations = {first, count};
    is_same_value = count == 0 && first == nullptr;
    is_value = count > 0 && operations.back().atom == DW_OP_stack_value;
  }

  std::array<Dwarf_Op, 3> storage{};
  Operations operations;
  bool is_same_value = false;
  bool is_value = false;
};

}  // namespace

uint64_t SyntheticThread::Register(uint64_t number) const {
  constexpr uint64_t kSp = 7;
  constexpr uint64_t kPc = 16;
  if (number == kPc) return pc;
  return number == kSp ? 1 << 24 : (number + 2) << 24;
}

uint64_t SyntheticThread::Word(uint64_t address) { return (uint64_t{1} << 40) + address * 24; }

bool LibdwFrame::is_signal_frame() const {
  bool is_signal_frame = false;
  dwarf_frame_info(frame_.get(), nullptr, nullptr, &is_signal_frame);
  return is_signal_frame;
}

Operations LibdwFrame::Cfa() const {
  Dwarf_Op* first = nullptr;
  size_t count = 0;
  if (dwarf_frame_cfa(frame_.get(), &first, &count) != 0 || count == 0) {
    throw std::runtime_error("libdw has no CFA");
  }
  return {first, count};
}

bool LibdwFrame::RuleEquals(const RegisterRule& rule, int number) const {
  const LibdwRule theirs(frame_.get(), number);
  const Operations& operations = theirs.operations;
  switch (rule.kind) {
    case Kind::kUnspecified:  // libdw applies the ABI, in which the stack pointer is the CFA.
      return operations.empty() || (number == 7 && operations.size() == 2 && theirs.is_value);
    case Kind::kUndefined:
      return operations.empty() && !theirs.is_same_value;
    case Kind::kSameValue:
      return theirs.is_same_value;
    case Kind::kRegister:
      return operations.size() == 1 && operations[0].atom == DW_OP_regx &&
             operations[0].number == Dwarf_Word(rule.value);
    case Kind::kOffset:
    case Kind::kValueOffset:
      return !operations.empty() && operations.data() == theirs.storage.data() &&
             theirs.is_value == (rule.kind == Kind::kValueOffset) &&
             Evaluate(operations, {}, 0) == Dwarf_Word(rule.value);
    case Kind::kExpression:
    case Kind::kValueExpression:
      return operations.size() > 1 && theirs.is_value == (rule.kind == Kind::kValueExpression) &&
             ExpressionEquals(rule.expression(),
                              operations.first(operations.size() - theirs.is_value).subspan(1));
  }
  return false;
}

bool LibdwFrame::Equals(const CfiRow& row) const {
  if (dwarf_frame_info(frame_.get(), nullptr, nullptr, nullptr) != row.return_address_register) {
    return false;
  }
  for (size_t number = 0; number < kCfiRegisterCount; ++number) {
    if (!RuleEquals(row.registers[number], number)) return false;
  }
  const Operations cfa = Cfa();
  if (row.cfa.kind == CfaRule::Kind::kExpression) return ExpressionEquals(row.cfa.expression, cfa);
  return cfa.size() == 1 && cfa[0].atom == DW_OP_bregx &&
         cfa[0].number == row.cfa.register_number && cfa[0].number2 == Dwarf_Word(row.cfa.offset);
}

std::optional<uint64_t> LibdwFrame::Recover(int number, const SyntheticThread& thread) const {
  const LibdwRule rule(frame_.get(), number);
  if (rule.is_same_value) return thread.Register(number);
  if (rule.operations.empty()) return std::nullopt;
  if (rule.operations[0].atom == DW_OP_regx) return thread.Register(rule.operations[0].number);
  const uint64_t result = Evaluate(rule.operations, thread, Evaluate(Cfa(), thread, 0));
  return rule.is_value ? result : SyntheticThread::Word(result);
}

LibdwFrames::LibdwFrames(const std::string& path)
    : fd_(open(path.c_str(), O_RDONLY | O_CLOEXEC)),
      elf_(nullptr, &elf_end),
      cfi_(nullptr, &dwarf_cfi_end) {
  elf_version(EV_CURRENT);
  elf_.reset(elf_begin(fd_.get(), ELF_C_READ_MMAP, nullptr));
  cfi_.reset(dwarf_getcfi_elf(elf_.get()));
  if (!cfi_) throw std::runtime_error("libdw finds no CFI in " + path);
}

std::optional<LibdwFrame> LibdwFrames::At(ElfAddress address) const {
  Dwarf_Frame* frame = nullptr;
  if (dwarf_cfi_addrframe(cfi_.get(), address.value, &frame) != 0) return std::nullopt;
  return LibdwFrame(frame);
}

}  // namespace sonde
