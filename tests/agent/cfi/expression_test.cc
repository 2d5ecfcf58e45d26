#include "agent/cfi/expression.h"

#include <dwarf.h>

#include "tests/support/test.h"

namespace sonde {
namespace {

// rsp is 0x1000, and the only memory is a word at 0x1008.
std::optional<uint64_t> Evaluate(const std::vector<uint8_t>& expression, uint64_t rip = 0,
                                 std::optional<uint64_t> pushed = std::nullopt) {
  const ExpressionInputs inputs = {
      .read_register = [&](uint64_t number) -> std::optional<uint64_t> {
        if (number != 7 && number != 16) return std::nullopt;
        return number == 7 ? 0x1000 : rip;
      },
      .read_memory = [](uint64_t address, size_t) -> std::optional<uint64_t> {
        if (address != 0x1008) return std::nullopt;
        return 0x5000;
      }};
  return EvaluateExpression(expression, inputs, pushed);
}

TEST_CASE("the PLT's expression counts the push at the end of a stub") {
  const std::vector<uint8_t> plt = {DW_OP_breg7, 8,         DW_OP_breg16, 0,
                                    DW_OP_lit15, DW_OP_and, DW_OP_lit11,  DW_OP_ge,
                                    DW_OP_lit3,  DW_OP_shl, DW_OP_plus};
  CHECK(Evaluate(plt, 0x40102a) == 0x1008U);
  CHECK(Evaluate(plt, 0x40102b) == 0x1010U);
}

TEST_CASE("expressions read memory, use the CFA, reorder the stack and branch") {
  CHECK(Evaluate({DW_OP_breg7, 8, DW_OP_deref, DW_OP_plus_uconst, 8}) == 0x5008U);
  CHECK(Evaluate({DW_OP_const1s, 0xe0, DW_OP_and}, 0, 0x1234) == 0x1220U);
  CHECK(Evaluate({DW_OP_lit1, DW_OP_lit9, DW_OP_swap, DW_OP_minus}) == 8U);
  CHECK(Evaluate({DW_OP_lit9, DW_OP_lit2, DW_OP_lit5, DW_OP_rot, DW_OP_minus}) == 7U);
  CHECK(Evaluate({DW_OP_lit4, DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_lit5}) == 4U);
  CHECK(Evaluate({DW_OP_lit4, DW_OP_lit0, DW_OP_bra, 1, 0, DW_OP_lit5}) == 5U);
  CHECK(Evaluate({DW_OP_const8u, 0, 0, 0, 0, 0, 0, 0, 0x80, DW_OP_const1s, 0xff, DW_OP_div}) ==
        uint64_t{1} << 63);
}

TEST_CASE("an expression that lacks an input, is damaged or never ends has no value") {
  CHECK_FALSE(Evaluate({}));
  CHECK_FALSE(Evaluate({DW_OP_breg3, 0}));
  CHECK_FALSE(Evaluate({DW_OP_lit0, DW_OP_deref}));
  CHECK_FALSE(Evaluate({DW_OP_lit1, DW_OP_plus}));
  CHECK_FALSE(Evaluate({DW_OP_lit1, DW_OP_lit0, DW_OP_div}));
  CHECK_FALSE(Evaluate({DW_OP_const4u, 1}));
  CHECK_FALSE(Evaluate({DW_OP_lit1, DW_OP_skip, 0xfd, 0xff}));
  CHECK_FALSE(Evaluate(std::vector<uint8_t>(100, DW_OP_lit1)));
}

}  // namespace
}  // namespace sonde
