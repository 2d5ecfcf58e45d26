#include "agent/cfi/rows.h"

#include <dwarf.h>

#include "agent/cfi/eh_frame_table.h"
#include "tests/support/elf_files.h"

namespace sonde {
namespace {

using Kind = RegisterRule::Kind;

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

TEST_CASE("a compiled arm64 function has a signed return address from signing to authenticating") {
  if (!IsInstalled("clang") || !IsInstalled("ld.lld")) SKIP_TEST("needs clang and lld");
  const std::string key = GENERATE("a", "b");
  const TemporaryDirectory folder;
  const std::string source = fmt::format(R"(
    .globl _start
    _start: .cfi_startproc
    {}
    paci{}sp
    .cfi_negate_ra_state
    nop
    auti{}sp
    .cfi_negate_ra_state
    ret
    .cfi_endproc
  )",
                                         key == "b" ? ".cfi_b_key_frame" : "", key, key);
  const auto file = OpenElf(
      Compile(folder, "a.s", source,
              {"--target=aarch64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld"}, "clang"));
  const EhFrameTable table = Must(EhFrameTable::Open(*file));
  const Fde fde = table.Lookup(file->entry_point()).value();
  std::vector<bool> is_signed;
  for (ElfAddress address = fde.start; address < fde.end; address = address + 4) {
    is_signed.push_back(RowAt(fde, address).value().return_address_is_signed);
  }
  CHECK(is_signed == std::vector<bool>{false, true, true, false});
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
