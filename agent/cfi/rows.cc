#include "agent/cfi/rows.h"

#include <algorithm>
#include <utility>

#include "agent/cfi/eh_frame_record.h"

namespace sonde {
namespace {

// DW_CFA_, from section 6.4.2 of DWARF 5. The first three keep an operand in their low six bits.
enum Opcode : uint8_t {
  kAdvanceLoc = 0x40,
  kOffset = 0x80,
  kRestore = 0xc0,
  kNop = 0x00,
  kSetLoc,
  kAdvanceLoc1,
  kAdvanceLoc2,
  kAdvanceLoc4,
  kOffsetExtended,
  kRestoreExtended,
  kUndefined,
  kSameValue,
  kRegister,
  kRememberState,
  kRestoreState,
  kDefCfa,
  kDefCfaRegister,
  kDefCfaOffset,
  kDefCfaExpression,
  kExpression,
  kOffsetExtendedSf,
  kDefCfaSf,
  kDefCfaOffsetSf,
  kValOffset,
  kValOffsetSf,
  kValExpression,
  kAarch64NegateRaState = 0x2d,
  kGnuArgsSize,
  kGnuNegativeOffsetExtended,
};
constexpr uint8_t kOperandMask = 0x3f;

// Compilers nest remembered states one deep.
constexpr size_t kMaxRememberedStates = 8;

using Kind = RegisterRule::Kind;

// Yields an FDE's rows one at a time. Damage of any kind invalidates `reader_`.
class RowReader {
 public:
  explicit RowReader(const Fde& fde) : fde_(fde), reader_(fde.cie.instructions) {
    row_.end = fde.start;
    row_.return_address_register = fde.cie.return_address_register;
    if (fde.cie.return_address_register >= kCfiRegisterCount) reader_.Invalidate();
    while (!reader_.empty()) Execute();
    initial_registers_ = row_.registers;
    row_.end = fde.start;
    if (reader_.ok()) reader_ = ByteReader(fde.instructions);
  }

  // Null at the end.
  const CfiRow* Next() {
    row_.start = row_.end;
    if (row_.start >= fde_.end) return nullptr;
    while (row_.end == row_.start && !reader_.empty()) Execute();
    if (row_.end < row_.start) reader_.Invalidate();
    if (!reader_.ok()) return nullptr;
    if (row_.end == row_.start || row_.end > fde_.end) row_.end = fde_.end;
    return &row_;
  }

  bool ok() const { return reader_.ok(); }

 private:
  void Execute() {
    const auto opcode = reader_.Read<uint8_t>();
    const uint8_t operand = opcode & kOperandMask;
    switch (opcode > kOperandMask ? opcode - operand : opcode) {
      case kNop:
        return;
      case kAdvanceLoc:
        return Advance(operand);
      case kAdvanceLoc1:
        return Advance(reader_.Read<uint8_t>());
      case kAdvanceLoc2:
        return Advance(reader_.Read<uint16_t>());
      case kAdvanceLoc4:
        return Advance(reader_.Read<uint32_t>());
      case kSetLoc:
        row_.end =
            ReadEncodedPointer(reader_, fde_.cie.address_encoding, fde_.instructions_address);
        return;
      case kOffset:
        return Set(operand, Kind::kOffset, Scale(reader_.ReadUleb128()));
      case kRestore:
        return Restore(operand);
      case kRememberState:
        return RememberState();
      case kRestoreState:
        return RestoreState();
      case kDefCfa:
      case kDefCfaSf:
      case kDefCfaRegister:
      case kDefCfaOffset:
      case kDefCfaOffsetSf:
      case kDefCfaExpression:
        return DefineCfa(opcode);
      case kAarch64NegateRaState:
        if (fde_.cie.machine != Machine::kArm64) reader_.Invalidate();
        row_.return_address_is_signed = !row_.return_address_is_signed;
        return;
      case kGnuArgsSize:
        reader_.ReadUleb128();
        return;
      default:
        return DefineRegister(opcode, reader_.ReadUleb128());
    }
  }

  void DefineCfa(uint8_t opcode) {
    CfaRule& cfa = row_.cfa;
    if (opcode == kDefCfaExpression) {
      cfa.kind = CfaRule::Kind::kExpression;
      cfa.expression = ReadExpression();
    }
    if (opcode == kDefCfa || opcode == kDefCfaSf || opcode == kDefCfaRegister) {
      cfa.kind = CfaRule::Kind::kRegisterOffset;
      cfa.register_number = std::min<uint64_t>(reader_.ReadUleb128(), UINT32_MAX);
    }
    if (opcode == kDefCfa || opcode == kDefCfaOffset) cfa.offset = reader_.ReadUleb128();
    if (opcode == kDefCfaSf || opcode == kDefCfaOffsetSf) cfa.offset = Scale(reader_.ReadSleb128());
  }

  void DefineRegister(uint8_t opcode, uint64_t number) {
    switch (opcode) {
      case kUndefined:
        return Set(number, Kind::kUndefined, 0);
      case kSameValue:
        return Set(number, Kind::kSameValue, 0);
      case kRestoreExtended:
        return Restore(number);
      case kRegister:
        return Set(number, Kind::kRegister, reader_.ReadUleb128());
      case kOffsetExtended:
        return Set(number, Kind::kOffset, Scale(reader_.ReadUleb128()));
      case kOffsetExtendedSf:
        return Set(number, Kind::kOffset, Scale(reader_.ReadSleb128()));
      case kGnuNegativeOffsetExtended:
        return Set(number, Kind::kOffset, Scale(-reader_.ReadUleb128()));
      case kValOffset:
        return Set(number, Kind::kValueOffset, Scale(reader_.ReadUleb128()));
      case kValOffsetSf:
        return Set(number, Kind::kValueOffset, Scale(reader_.ReadSleb128()));
      case kExpression:
      case kValExpression: {
        const Bytes expression = ReadExpression();
        return Set(number, opcode == kExpression ? Kind::kExpression : Kind::kValueExpression,
                   expression.size(), expression.data());
      }
      default:
        return reader_.Invalidate();
    }
  }

  Bytes ReadExpression() { return reader_.ReadBytes(reader_.ReadUleb128()); }

  // Unsigned, so that nonsense wraps around.
  int64_t Scale(uint64_t factored) const {
    return static_cast<int64_t>(factored * static_cast<uint64_t>(fde_.cie.data_alignment));
  }

  void Advance(uint64_t factored) { row_.end = row_.end + factored * fde_.cie.code_alignment; }

  void Set(uint64_t number, Kind kind, int64_t value, const uint8_t* expression = nullptr) {
    if (number >= kCfiRegisterCount) return;
    if (!std::in_range<int32_t>(value)) return reader_.Invalidate();
    row_.registers[number] = {kind, static_cast<int32_t>(value), expression};
  }

  void Restore(uint64_t number) {
    if (number < kCfiRegisterCount) row_.registers[number] = initial_registers_[number];
  }

  void RememberState() {
    if (depth_ == remembered_.size()) return reader_.Invalidate();
    remembered_[depth_++].row = row_;
  }

  void RestoreState() {
    if (depth_ == 0) return reader_.Invalidate();
    const CfiRow& saved = remembered_[--depth_].row;
    row_.cfa = saved.cfa;
    row_.registers = saved.registers;
    row_.return_address_is_signed = saved.return_address_is_signed;
  }

  // Left uninitialized: clearing these would cost more than running a typical FDE.
  union Slot {
    Slot() {}
    CfiRow row;
  };

  const Fde& fde_;
  ByteReader reader_;
  CfiRow row_;
  std::array<RegisterRule, kCfiRegisterCount> initial_registers_;
  std::array<Slot, kMaxRememberedStates> remembered_;
  size_t depth_ = 0;
};

}  // namespace

bool ForEachRow(const Fde& fde, const std::function<void(const CfiRow&)>& visit) {
  RowReader rows(fde);
  while (const CfiRow* row = rows.Next()) visit(*row);
  return rows.ok();
}

std::optional<CfiRow> RowAt(const Fde& fde, ElfAddress address) {
  if (!ElfRange{fde.start, fde.end}.Contains(address)) return std::nullopt;
  RowReader rows(fde);
  while (const CfiRow* row = rows.Next()) {
    if (address < row->end) return *row;
  }
  return std::nullopt;
}

}  // namespace sonde
