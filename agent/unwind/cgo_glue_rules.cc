#include "agent/unwind/cgo_glue_rules.h"

#include <elf.h>

#include "agent/unwind/x86_64_code.h"

namespace sonde {
namespace {

constexpr size_t kLongestPrologue = 128;
constexpr int32_t kLargestFrame = 1 << 20;
constexpr uint8_t kCall = 0xe8;
constexpr size_t kCallSize = 5;

// Skips what follows a ModRM byte, up to any immediate.
void SkipAddress(ByteReader& reader, uint8_t modrm) {
  const int mode = modrm >> 6;
  if (mode == 3) return;
  const int base = (modrm & 7) == 4 ? reader.Read<uint8_t>() & 7 : modrm & 7;
  reader.Skip(mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

// Knows the instructions that compilers put among a prologue's pushes.
std::optional<sonde_rule> RuleAfterPrologue(Bytes code) {
  constexpr uint8_t kWide = 0x48;            // REX.W, with no extended register.
  constexpr uint8_t kSubtractFromSp = 0xec;  // ModRM
  constexpr uint8_t kSpToFp = 0xe5;          // ModRM
  constexpr std::string_view kEndBranch = "\xf3\x0f\x1e\xfa";
  // add, sub, xor, cmp, movsxd, test, mov, mov, lea
  constexpr std::string_view kWithoutImmediate = "\x01\x29\x31\x39\x63\x85\x89\x8b\x8d";

  ByteReader reader(code, AsText(code).starts_with(kEndBranch) ? kEndBranch.size() : 0);
  int32_t size = 8;
  int16_t fp_offset = 0;
  while (reader.ok() && reader.offset() < kLongestPrologue) {
    auto opcode = reader.Read<uint8_t>();
    const uint8_t rex = (opcode & 0xf0) == 0x40 ? std::exchange(opcode, reader.Read<uint8_t>()) : 0;
    if ((opcode & 0xf8) == 0x50) {  // push
      size += 8;
      if (opcode == 0x55 && rex == 0) fp_offset = static_cast<int16_t>(-size);
    } else if ((opcode & 0xf8) == 0xb8) {  // mov $VALUE,%REGISTER
      reader.Skip((rex & 8) != 0 ? 8 : 4);
    } else if (opcode == 0x81 || opcode == 0x83) {  // Arithmetic with an immediate.
      const auto modrm = reader.Read<uint8_t>();
      SkipAddress(reader, modrm);
      const int32_t value = opcode == 0x81 ? reader.Read<int32_t>() : reader.Read<uint8_t>();
      if (rex != kWide || modrm != kSubtractFromSp) continue;
      if (value < 0 || value > kLargestFrame) return std::nullopt;
      return sonde_rule{size + value, fp_offset, SONDE_RULE_SP};
    } else if (kWithoutImmediate.find(static_cast<char>(opcode)) != std::string_view::npos) {
      const auto modrm = reader.Read<uint8_t>();
      if (rex == kWide && opcode == 0x89 && modrm == kSpToFp) return std::nullopt;  // May alloca.
      SkipAddress(reader, modrm);
    } else {
      return opcode == kCall ? std::optional(sonde_rule{size, fp_offset, SONDE_RULE_SP})
                             : std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace

void ForEachCgoGlueRule(const ElfFile& file, const GoFunction& function, const RuleVisitor& visit) {
  const Bytes code = AsBytes(CodeIn(file, {function.entry, function.end}));
  const std::optional<sonde_rule> rule = RuleAfterPrologue(code);
  if (!rule || rule->cfa_offset % 16 != 0) return;  // The ABI aligns the stack for a call.
  for (size_t at = 0; at + kCallSize <= code.size(); ++at) {
    if (code[at] != kCall) continue;
    const ElfAddress next = function.entry + at + kCallSize;
    const ElfSegment* target = file.SegmentAt(next + ByteReader(code, at + 1).Read<int32_t>());
    if (target != nullptr && (target->flags & PF_X) != 0) visit({next - 1, next}, *rule);
  }
}

}  // namespace sonde
