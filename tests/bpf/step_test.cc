#include "bpf/step.h"

#include <ucontext.h>

#include "agent/unwind/stack_copy.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

constexpr uint64_t kStack = 0x7000;

// A stack at kStack whose word number n holds 1000 + n, unless it is set.
struct Thread {
  std::array<uint64_t, 32> words;
  sonde_cursor cursor = {0x401006, kStack, kStack + 64, 1};
  sonde_goroutine goroutine{};

  Thread() {
    for (size_t i = 0; i < words.size(); ++i) words[i] = 1000 + i;
  }

  int Step(sonde_rule rule) {
    StackCopy memory;
    memory.Add(kStack, {reinterpret_cast<const uint8_t*>(words.data()), sizeof words});
    return sonde_step(&cursor, rule, &goroutine, &memory);
  }

  bool IsAt(uint64_t pc, uint64_t sp, uint64_t fp) const {
    return cursor.pc == pc && cursor.sp == sp && cursor.fp == fp;
  }

  // A g in words 24 on, whose stack is words 16 to 23 and which left it at word 18.
  void AddGoroutine() {
    goroutine = {{.known = 1,
                  .g_stack_lo = 0,
                  .g_stack_hi = 8,
                  .g_sched_sp = 16,
                  .g_sched_pc = 24,
                  .g_sched_bp = 32},
                 kStack + 8 * 24};
    words[24] = kStack + 8 * 16;
    words[25] = kStack + 8 * 24;
    words[26] = kStack + 8 * 18;
  }
};

}  // namespace

TEST_CASE_METHOD(Thread, "A step by sp or fp finds the return address below the CFA") {
  REQUIRE(Step({24, -16, SONDE_RULE_SP}) == SONDE_WALK_GOING);
  CHECK(IsAt(1002, kStack + 24, 1001));
  CHECK(sonde_rule_address(&cursor) == 1001);
  cursor.fp = kStack + 64;
  REQUIRE(Step({16, -16, SONDE_RULE_FP}) == SONDE_WALK_GOING);
  CHECK(IsAt(1009, kStack + 80, 1008));
}

TEST_CASE_METHOD(Thread, "Only Go's rule follows a frame pointer to a stack at lower addresses") {
  cursor.sp = kStack + 4096;
  CHECK(Step({16, -16, SONDE_RULE_FP}) == SONDE_WALK_BAD_STEP);
  REQUIRE(Step({16, -16, SONDE_RULE_GO_FP}) == SONDE_WALK_GOING);
  CHECK(IsAt(1009, kStack + 80, 1008));
}

TEST_CASE_METHOD(Thread, "In a PLT entry the stack is one word deeper after the push") {
  const uint64_t byte = GENERATE(0, 6, 11);
  cursor.pc = 0x401020 + byte;
  REQUIRE(Step({8, 0, SONDE_RULE_PLT, 11}) == SONDE_WALK_GOING);
  CHECK(cursor.pc == (byte == 11 ? 1001 : 1000));
}

TEST_CASE_METHOD(Thread, "A realigned frame keeps its CFA in memory") {
  words[7] = kStack + 160;
  REQUIRE(Step({-8, 0, SONDE_RULE_FP_LOAD}) == SONDE_WALK_GOING);
  CHECK(IsAt(1019, kStack + 160, 1008));
}

TEST_CASE_METHOD(Thread, "A signal frame leads to an exact address") {
  cursor.interrupted = 0;
  REQUIRE(Step({.kind = SONDE_RULE_SIGNAL}) == SONDE_WALK_GOING);
  ucontext_t context;
  const auto word = [&](int number) {
    return 1000U + (&context.uc_mcontext.gregs[number] - reinterpret_cast<greg_t*>(&context));
  };
  CHECK(IsAt(word(REG_RIP), word(REG_RSP), word(REG_RBP)));
  CHECK(sonde_rule_address(&cursor) == cursor.pc);
}

TEST_CASE_METHOD(Thread, "A walk from Go's system stack goes on where the goroutine left its own") {
  CHECK(Step({8, 0, SONDE_RULE_GO_SWITCH}) == SONDE_WALK_UNKNOWN_GOROUTINE);
  AddGoroutine();
  SECTION("systemstack") {
    REQUIRE(Step({8, 0, SONDE_RULE_GO_SWITCH}) == SONDE_WALK_GOING);
    CHECK(IsAt(1018, kStack + 8 * 19, 1028));
  }
  SECTION("morestack") {
    REQUIRE(Step({8, 0, SONDE_RULE_GO_MORESTACK}) == SONDE_WALK_GOING);
    CHECK(IsAt(1027, kStack + 8 * 18, 1028));
  }
}

TEST_CASE_METHOD(Thread, "A step that cannot be right ends the walk with its reason") {
  CHECK(Step({0, 0, SONDE_RULE_SP}) == SONDE_WALK_BAD_STEP);
  CHECK(Step({4096, 0, SONDE_RULE_SP}) == SONDE_WALK_UNREADABLE_STACK);
  CHECK(Step({.kind = SONDE_RULE_NO_DATA}) == SONDE_WALK_HANDED_OFF);
  CHECK(Step({.kind = SONDE_RULE_ENTRY}) == SONDE_WALK_COMPLETE);
  CHECK(IsAt(0x401006, kStack, kStack + 64));
}

}  // namespace sonde
