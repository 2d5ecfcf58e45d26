#include "agent/unwind/x86_64_lookahead.h"

#include <utility>

namespace sonde {
namespace {

constexpr int kMostInstructions = 48;

// As instructions number them.
constexpr int kSp = 4;
constexpr int kFp = 5;
constexpr int kNoRegister = -1;

enum Opcode : int {
  kPush = 0x50,
  kPop = 0x58,
  kArithmetic32 = 0x81,
  kArithmetic8 = 0x83,
  kMove = 0x89,
  kMoveImmediate = 0xb8,
  kReturn = 0xc3,
  kLeave = 0xc9,
  kJump32 = 0xe9,
  kJump8 = 0xeb,
  kEscaped = 0x0f00,  // Plus the second byte.
};

struct Instruction {
  int opcode = 0;  // Less the register, if it holds one.
  bool is_wide = false;
  int extension = 0;  // The ModRM byte's middle field, where that selects the operation.
  int first = kNoRegister;
  int second = kNoRegister;
  int64_t immediate = 0;
};

struct Format {
  enum class Operands { kNone, kRegisterAndAny, kAny };

  Operands operands = Operands::kNone;
  size_t immediate_size = 0;
};

// The common integer and SSE instructions, from appendix A of volume 2 of Intel's manual.
std::optional<Format> FormatOf(int opcode, size_t word) {
  using Operands = Format::Operands;
  const auto in = [opcode](int first, int last) { return first <= opcode && opcode <= last; };
  const auto escaped = [&](int first, int last) { return in(kEscaped + first, kEscaped + last); };
  if (opcode < 0x40) {
    if (opcode % 8 < 4) return Format{Operands::kRegisterAndAny};
    if (opcode % 8 < 6) return Format{Operands::kNone, opcode % 8 == 4 ? 1 : word};
    return std::nullopt;
  }
  if (opcode == 0x63 || in(0x84, 0x8b) || opcode == 0x8d || escaped(0x10, 0x17) ||
      escaped(0x28, 0x2f) || escaped(0x40, 0x6f) || escaped(0x7e, 0x7f) || escaped(0xaf, 0xaf) ||
      escaped(0xb6, 0xb7) || escaped(0xbe, 0xbf) || escaped(0xd1, 0xfe)) {
    return Format{Operands::kRegisterAndAny};
  }
  if (opcode == 0x69) return Format{Operands::kRegisterAndAny, word};
  if (opcode == 0x6b || escaped(0x70, 0x70)) return Format{Operands::kRegisterAndAny, 1};
  if (in(0xd0, 0xd3) || escaped(0x1e, 0x1f) || escaped(0x90, 0x9f)) return Format{Operands::kAny};
  if (opcode == 0x80 || opcode == kArithmetic8 || in(0xc0, 0xc1) || opcode == 0xc6) {
    return Format{Operands::kAny, 1};
  }
  if (opcode == kArithmetic32 || opcode == 0xc7) return Format{Operands::kAny, word};
  if (in(0x70, 0x7f) || opcode == 0xa8 || opcode == kJump8) return Format{Operands::kNone, 1};
  if (escaped(0x80, 0x8f) || opcode == kJump32 || opcode == kMoveImmediate) {
    return Format{Operands::kNone, word};
  }
  if (opcode == kPush || opcode == kPop || opcode == 0x90 || in(0x98, 0x99) || opcode == kReturn ||
      opcode == kLeave) {
    return Format{};
  }
  return std::nullopt;
}

// Returns the register that a ModRM byte names, or steps over its address.
int ReadOperand(uint8_t modrm, uint8_t rex, ByteReader& code) {
  const int mode = modrm >> 6;
  int base = modrm & 7;
  if (mode == 3) return base | (rex & 1) << 3;
  if (base == 4) base = code.Read<uint8_t>() & 7;
  if (mode == 1) code.Skip(1);
  if (mode == 2 || (mode == 0 && base == 5)) code.Skip(4);
  return kNoRegister;
}

std::optional<Instruction> Decode(ByteReader& code) {
  constexpr size_t kLongest = 15;
  const size_t start = code.offset();
  size_t word = 4;
  auto byte = code.Read<uint8_t>();
  while ((byte == 0x66 || byte == 0x2e || byte == 0x64 || byte == 0xf2 || byte == 0xf3) &&
         code.offset() - start < kLongest) {
    if (byte == 0x66) word = 2;
    byte = code.Read<uint8_t>();
  }
  const uint8_t rex = (byte & 0xf0) == 0x40 ? std::exchange(byte, code.Read<uint8_t>()) : 0;
  Instruction instruction = {byte == 0x0f ? kEscaped + code.Read<uint8_t>() : byte, (rex & 8) != 0};
  if (const int row = byte & ~7; row == kPush || row == kPop || row == kMoveImmediate) {
    instruction.opcode = row;
    instruction.first = (byte & 7) | (rex & 1) << 3;
  }
  if (instruction.is_wide) word = instruction.opcode == kMoveImmediate ? 8 : 4;
  const std::optional<Format> format = FormatOf(instruction.opcode, word);
  if (!format) return std::nullopt;
  if (format->operands != Format::Operands::kNone) {
    const auto modrm = code.Read<uint8_t>();
    instruction.first = ReadOperand(modrm, rex, code);
    instruction.extension = modrm >> 3 & 7;
    if (format->operands == Format::Operands::kRegisterAndAny) {
      instruction.second = instruction.extension | (rex & 4) << 1;
    }
  }
  ByteReader immediate(code.ReadBytes(format->immediate_size));
  instruction.immediate =
      format->immediate_size == 1 ? immediate.Read<int8_t>() : immediate.Read<int32_t>();
  return code.ok() ? std::optional(instruction) : std::nullopt;
}

// Where sp would be, and where fp would have come from, as offsets from today's sp or fp.
struct Stack {
  static constexpr int64_t kNever = INT64_MIN;

  std::optional<sonde_rule> RuleForReturnAddressAt(int64_t offset) const {
    const int64_t cfa = offset + 8;
    const int64_t fp_offset = popped_fp != kNever ? popped_fp - cfa : 0;
    if (offset < 0 || !std::in_range<int32_t>(cfa) || !std::in_range<int16_t>(fp_offset)) {
      return std::nullopt;
    }
    return sonde_rule{static_cast<int32_t>(cfa), static_cast<int16_t>(fp_offset), base};
  }

  // False if it loses track.
  bool Apply(const Instruction& instruction) {
    constexpr int kAdd = 0;
    constexpr int kSubtract = 5;
    const auto& [opcode, is_wide, extension, first, second, immediate] = instruction;
    if (opcode == kLeave) {
      if (popped_fp != kNever || pushed_fp != kNever) return false;
      *this = {.base = SONDE_RULE_FP, .sp = 8, .popped_fp = 0};
    } else if (opcode == kPush) {
      sp -= 8;
      if (first == kFp) pushed_fp = sp;
    } else if (opcode == kPop) {
      if (first == kFp && std::exchange(pushed_fp, kNever) != sp) popped_fp = sp;
      sp += 8;
      return first != kSp;
    } else if ((opcode == kArithmetic8 || opcode == kArithmetic32) && is_wide && first == kSp) {
      sp += extension == kAdd ? immediate : -immediate;
      return extension == kAdd || extension == kSubtract;
    } else {
      return first != kSp && first != kFp && second != kSp && second != kFp;
    }
    return true;
  }

  uint8_t base = SONDE_RULE_SP;
  int64_t sp = 0;
  int64_t popped_fp = kNever;
  int64_t pushed_fp = kNever;
};

}  // namespace

// Both sides of a conditional jump have the same stack, so it never takes one.
std::optional<sonde_rule> RuleFromCodeAhead(const ElfFile& file, ElfAddress address) {
  const ElfSegment* segment = file.SegmentAt(address);
  if (segment == nullptr) return std::nullopt;
  ByteReader code(segment->bytes, address - segment->address);
  Stack stack;
  for (int count = 0; count < kMostInstructions; ++count) {
    const std::optional<Instruction> next = Decode(code);
    if (!next) break;
    if (next->opcode == kReturn) return stack.RuleForReturnAddressAt(stack.sp);
    // Code without frame pointers may point fp at its locals, but then it has made room for them.
    if (next->opcode == kMove && next->is_wide && next->first == kFp && next->second == kSp &&
        stack.pushed_fp == stack.sp) {
      return stack.RuleForReturnAddressAt(stack.sp + 8);
    }
    if (next->opcode == kJump8 || next->opcode == kJump32)
      code.Seek(code.offset() + next->immediate);
    if (!stack.Apply(*next)) break;
  }
  return std::nullopt;
}

}  // namespace sonde
