#include "agent/cfi/expression.h"

#include <algorithm>
#include <array>

namespace sonde {
namespace {

// DW_OP_, from section 7.7.1 of DWARF 5: those that call frame information may use.
enum Opcode : uint8_t {
  kDeref = 0x06,
  kConst1u = 0x08,
  kConst1s,
  kConst2u,
  kConst2s,
  kConst4u,
  kConst4s,
  kConst8u,
  kConst8s,
  kConstu,
  kConsts,
  kDup,
  kDrop,
  kOver,
  kPick,
  kSwap,
  kRot,
  kAbs = 0x19,
  kAnd,
  kDiv,
  kMinus,
  kMod,
  kMul,
  kNeg,
  kNot,
  kOr,
  kPlus,
  kPlusUconst,
  kShl,
  kShr,
  kShra,
  kXor,
  kBra,
  kEq,
  kGe,
  kGt,
  kLe,
  kLt,
  kNe,
  kSkip,
  kLit0 = 0x30,
  kLit31 = 0x4f,
  kBreg0 = 0x70,
  kBreg31 = 0x8f,
  kBregx = 0x92,
  kDerefSize = 0x94,
  kNop = 0x96,
};

constexpr size_t kMaxSteps = 1024;  // Expressions can loop.
constexpr size_t kMaxDepth = 64;

std::optional<uint64_t> ApplyBinary(uint8_t opcode, uint64_t left, uint64_t right) {
  const auto signed_left = static_cast<int64_t>(left);
  const auto signed_right = static_cast<int64_t>(right);
  switch (opcode) {
    case kAnd:
      return left & right;
    case kOr:
      return left | right;
    case kXor:
      return left ^ right;
    case kPlus:
      return left + right;
    case kMinus:
      return left - right;
    case kMul:
      return left * right;
    case kDiv:
      if (right == 0) return std::nullopt;
      return signed_right == -1 ? -left : signed_left / signed_right;  // INT64_MIN / -1 traps.
    case kMod:
      if (right == 0) return std::nullopt;
      return left % right;
    case kShl:
      return right < 64 ? left << right : 0;
    case kShr:
      return right < 64 ? left >> right : 0;
    case kShra:
      return signed_left >> std::min<uint64_t>(right, 63);
    case kEq:
      return left == right;
    case kNe:
      return left != right;
    case kGe:
      return signed_left >= signed_right;
    case kGt:
      return signed_left > signed_right;
    case kLe:
      return signed_left <= signed_right;
    case kLt:
      return signed_left < signed_right;
    default:
      return std::nullopt;
  }
}

// A failure of any kind invalidates `reader_`.
class StackMachine {
 public:
  StackMachine(Bytes expression, const ExpressionInputs& inputs)
      : reader_(expression), inputs_(inputs) {}

  std::optional<uint64_t> Run(std::optional<uint64_t> pushed) {
    if (pushed) Push(pushed);
    for (size_t step = 0; step < kMaxSteps && !reader_.empty(); ++step) Execute();
    const uint64_t top = Pop();
    if (!reader_.ok() || !reader_.empty()) return std::nullopt;
    return top;
  }

 private:
  void Execute() {
    const auto opcode = reader_.Read<uint8_t>();
    if (opcode >= kLit0 && opcode <= kLit31) return Push(opcode - kLit0);
    if (opcode >= kBreg0 && opcode <= kBreg31) return PushRegister(opcode - kBreg0);
    switch (opcode) {
      case kNop:
        return;
      case kBregx:
        return PushRegister(reader_.ReadUleb128());
      case kDeref:
        return Dereference(sizeof(uint64_t));
      case kDerefSize:
        return Dereference(reader_.Read<uint8_t>());
      case kConst1u:
        return Push(reader_.Read<uint8_t>());
      case kConst1s:
        return Push(reader_.Read<int8_t>());
      case kConst2u:
        return Push(reader_.Read<uint16_t>());
      case kConst2s:
        return Push(reader_.Read<int16_t>());
      case kConst4u:
        return Push(reader_.Read<uint32_t>());
      case kConst4s:
        return Push(reader_.Read<int32_t>());
      case kConst8u:
      case kConst8s:
        return Push(reader_.Read<uint64_t>());
      case kConstu:
        return Push(reader_.ReadUleb128());
      case kConsts:
        return Push(reader_.ReadSleb128());
      case kDup:
        return Push(Peek(0));
      case kOver:
        return Push(Peek(1));
      case kPick:
        return Push(Peek(reader_.Read<uint8_t>()));
      case kDrop:
        Pop();
        return;
      case kSwap:
        return SinkTop(2);
      case kRot:
        return SinkTop(3);
      case kAbs: {
        const uint64_t value = Pop();
        return Push(static_cast<int64_t>(value) < 0 ? -value : value);
      }
      case kNeg:
        return Push(-Pop());
      case kNot:
        return Push(~Pop());
      case kPlusUconst: {
        const uint64_t addend = reader_.ReadUleb128();
        return Push(Pop() + addend);
      }
      case kSkip:
      case kBra: {
        const auto distance = reader_.Read<int16_t>();
        if (opcode == kSkip || Pop() != 0) reader_.Seek(reader_.offset() + distance);
        return;
      }
      default: {
        const uint64_t right = Pop();
        return Push(ApplyBinary(opcode, Pop(), right));
      }
    }
  }

  void Push(std::optional<uint64_t> value) {
    if (!value || depth_ == stack_.size()) return reader_.Invalidate();
    stack_[depth_++] = *value;
  }

  uint64_t Pop() {
    if (depth_ > 0) return stack_[--depth_];
    reader_.Invalidate();
    return 0;
  }

  std::optional<uint64_t> Peek(size_t from_top) const {
    if (from_top >= depth_) return std::nullopt;
    return stack_[depth_ - 1 - from_top];
  }

  // Moves the top entry to the bottom of the top `count`.
  void SinkTop(size_t count) {
    if (depth_ < count) return reader_.Invalidate();
    uint64_t* end = stack_.data() + depth_;
    std::rotate(end - count, end - 1, end);
  }

  void PushRegister(uint64_t number) {
    const int64_t offset = reader_.ReadSleb128();
    if (!reader_.ok() || !inputs_.read_register) return reader_.Invalidate();
    const std::optional<uint64_t> value = inputs_.read_register(number);
    Push(value ? std::optional(*value + offset) : std::nullopt);
  }

  void Dereference(size_t size) {
    const uint64_t address = Pop();
    if (!reader_.ok() || !inputs_.read_memory || size == 0 || size > sizeof address) {
      return reader_.Invalidate();
    }
    Push(inputs_.read_memory(address, size));
  }

  ByteReader reader_;
  const ExpressionInputs& inputs_;
  std::array<uint64_t, kMaxDepth> stack_{};
  size_t depth_ = 0;
};

}  // namespace

std::optional<uint64_t> EvaluateExpression(Bytes expression, const ExpressionInputs& inputs,
                                           std::optional<uint64_t> pushed) {
  return StackMachine(expression, inputs).Run(pushed);
}

}  // namespace sonde
