#include "agent/cfi/rows.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "agent/cfi/eh_frame_table.h"
#include "tests/support/elf_files.h"

namespace sonde {
namespace {

using Kind = RegisterRule::Kind;

// libdw gives every rule as an expression, with one for the CFA in front of the file's own.
bool RuleMatches(const RegisterRule& rule, Dwarf_Frame* frame, int number) {
  std::array<Dwarf_Op, 3> storage{};
  Dwarf_Op* ops = nullptr;
  size_t count = 0;
  if (dwarf_frame_register(frame, number, storage.data(), &ops, &count) != 0) return false;
  const bool is_value = count > 0 && ops[count - 1].atom == DW_OP_stack_value;
  switch (rule.kind) {
    case Kind::kUnspecified:  // libdw applies the ABI, in which the stack pointer is the CFA.
      return count == 0 || (count == 2 && is_value);
    case Kind::kUndefined:
      return count == 0 && ops != nullptr;
    case Kind::kSameValue:
      return count == 0 && ops == nullptr;
    case Kind::kRegister:
      return count == 1 && ops[0].atom == DW_OP_regx && ops[0].number == Dwarf_Word(rule.value);
    case Kind::kOffset:
    case Kind::kValueOffset:
      return count > 0 && ops == storage.data() && is_value == (rule.kind == Kind::kValueOffset) &&
             (ops[1].atom == DW_OP_plus_uconst ? ops[1].number : 0) == Dwarf_Word(rule.value);
    case Kind::kExpression:
    case Kind::kValueExpression:
      return count > 1 && ops[1].atom == rule.expression()[0] &&
             is_value == (rule.kind == Kind::kValueExpression);
  }
  return false;
}

bool RowMatches(const Fde& fde, const CfiRow& row, Dwarf_CFI* cfi, ElfAddress address) {
  Dwarf_Frame* frame = nullptr;
  if (dwarf_cfi_addrframe(cfi, address.value, &frame) != 0) return false;
  const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> owner(frame, &std::free);
  bool is_signal_frame = false;
  Dwarf_Op* cfa = nullptr;
  size_t count = 0;
  if (dwarf_frame_info(frame, nullptr, nullptr, &is_signal_frame) != row.return_address_register ||
      is_signal_frame != fde.is_signal_frame || dwarf_frame_cfa(frame, &cfa, &count) != 0 ||
      count == 0) {
    return false;
  }
  for (size_t number = 0; number < kCfiRegisterCount; ++number) {
    if (!RuleMatches(row.registers[number], frame, number)) return false;
  }
  if (row.cfa.kind == CfaRule::Kind::kExpression) return cfa->atom == row.cfa.expression[0];
  return cfa->atom == DW_OP_bregx && cfa->number == row.cfa.register_number &&
         cfa->number2 == Dwarf_Word(row.cfa.offset);
}

void CheckAgainstLibdw(const std::string& path) {
  const auto file = OpenElf(path);
  const EhFrameTable table = Must(EhFrameTable::Open(*file));
  const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(fd.get(), ELF_C_READ_MMAP, nullptr),
                                                     &elf_end);
  const std::unique_ptr<Dwarf_CFI, decltype(&dwarf_cfi_end)> cfi(dwarf_getcfi_elf(elf.get()),
                                                                 &dwarf_cfi_end);
  size_t rows = 0;
  table.ForEachFde({{0}, {UINT64_MAX}}, [&](const Fde& fde) {
    ElfAddress next = fde.start;
    REQUIRE(ForEachRow(fde, [&](const CfiRow& row) {
      const std::optional<CfiRow> found = RowAt(fde, row.end - 1);
      if (row.start != next || !found || !RowMatches(fde, row, cfi.get(), row.start) ||
          !RowMatches(fde, *found, cfi.get(), row.end - 1)) {
        FAIL(fmt::format("the row at {:#x} differs", row.start.value));
      }
      next = row.end;
      ++rows;
    }));
    REQUIRE(next == fde.end);
  });
  CHECK(rows > 10000);
}

TEST_CASE("every row of libc equals libdw's") { CheckAgainstLibdw(LoadedLibrary("libc.so.6")); }

TEST_CASE("every row of the C++ library equals libdw's") {
  CheckAgainstLibdw(LoadedLibrary("libstdc++.so.6"));
}

// Runs `instructions` over the addresses 0 to 100, until they end or fail.
std::pair<std::vector<CfiRow>, bool> RowsOf(const std::vector<uint8_t>& instructions,
                                            Machine machine = Machine::kX86_64) {
  const Fde fde = {.end = {100},
                   .cie = {.machine = machine, .data_alignment = -8, .return_address_register = 16},
                   .instructions = instructions};
  std::vector<CfiRow> rows;
  const bool ok = ForEachRow(fde, [&](const CfiRow& row) { rows.push_back(row); });
  return {rows, ok};
}

TEST_CASE("a register that is never mentioned differs from an undefined one") {
  const auto [rows, ok] =
      RowsOf({DW_CFA_advance_loc | 1, DW_CFA_undefined, 16, DW_CFA_val_offset, 7, 2});
  REQUIRE(rows.size() == 2);
  CHECK(rows[0].return_address().kind == Kind::kUnspecified);
  CHECK(rows[1].return_address().kind == Kind::kUndefined);
  CHECK(rows[1].registers[7].kind == Kind::kValueOffset);
  CHECK(rows[1].registers[7].value == -16);
}

TEST_CASE("whether an arm64 return address is signed is part of the remembered state") {
  const auto [rows, ok] =
      RowsOf({DW_CFA_AARCH64_negate_ra_state, DW_CFA_advance_loc | 4, DW_CFA_remember_state,
              DW_CFA_AARCH64_negate_ra_state, DW_CFA_advance_loc | 4, DW_CFA_restore_state},
             Machine::kArm64);
  REQUIRE(rows.size() == 3);
  CHECK(rows[0].return_address_is_signed);
  CHECK_FALSE(rows[1].return_address_is_signed);
  CHECK(rows[2].return_address_is_signed);
}

TEST_CASE("damaged instructions keep the rows before them and give none after") {
  auto damage = GENERATE(std::vector<uint8_t>{DW_CFA_restore_state}, std::vector<uint8_t>{0x3f, 0},
                         std::vector<uint8_t>{DW_CFA_def_cfa_expression, 50, 1},
                         std::vector<uint8_t>{DW_CFA_set_loc, 0, 0, 0, 0, 0, 0, 0, 0},
                         std::vector<uint8_t>(1000, DW_CFA_remember_state));
  damage.insert(damage.begin(), DW_CFA_advance_loc | 4);
  const auto [rows, ok] = RowsOf(damage);
  CHECK_FALSE(ok);
  REQUIRE(rows.size() == 1);
  CHECK(rows[0].end.value == 4);
}

}  // namespace
}  // namespace sonde
