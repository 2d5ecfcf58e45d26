#include "tests/recording/recorded.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using Names = std::vector<std::string>;

Recorded Inside(const Recorded& recorded, const std::string& function) {
  return recorded.Where([&](const RecordedStack& stack) { return stack.Has(function); });
}

Recorded RecordShape(const std::string& mode) {
  return RecordCommand({Workload("shapes"), mode, "0.3"});
}

// The share of stacks that start at the entry point and hold these calls.
double PercentUnder(const Recorded& recorded, const Names& calls) {
  return recorded.Percent(
      [&](const auto& stack) { return stack.frames[0] == "_start" && stack.Calls(calls); });
}

Names DeepChain(int depth) {
  Names chain = {"main"};
  for (int level = 0; level < depth; ++level) chain.push_back(fmt::format("level{}", level % 16));
  chain.emplace_back("leaf");
  return chain;
}

}  // namespace

TEST_CASE("Frame pointers without unwind tables give the whole chain") {
  SKIP_WITHOUT_BPF();
  const Recorded recorded =
      Inside(RecordCommand({Workload("deep_without_tables"), "60", "0.5"}), "leaf");
  INFO(recorded.Describe());
  CHECK(PercentUnder(recorded, DeepChain(60)) >= 99);
}

TEST_CASE("Recursion up to 1,000 deep reaches the entry point") {
  SKIP_WITHOUT_BPF();
  const int depth = GENERATE(60, 500, 1000);
  const Recorded recorded = Inside(
      RecordCommand({Workload("deep"), std::to_string(depth), "0.3"}, {"--hz", "199"}), "leaf");
  INFO(recorded.Describe());
  CHECK(PercentUnder(recorded, DeepChain(depth)) == 100);
}

TEST_CASE("Recursion 2,000 deep is incomplete and keeps its leaf end") {
  SKIP_WITHOUT_BPF();
  const Recorded recorded =
      Inside(RecordCommand({Workload("deep"), "2000", "0.3"}, {"--hz", "199"}), "leaf");
  INFO(recorded.Describe());
  const Names chain = DeepChain(2000);
  const Names leaf_end(chain.end() - 1000, chain.end());
  CHECK(recorded.Percent([&](const auto& stack) {
    return !stack.IsComplete() && stack.Calls(leaf_end);
  }) == 100);
  CHECK(recorded.profile.quality.incomplete.at("too_deep") > 30);
}

TEST_CASE("A stack larger than a hand-off's copy is walked in the kernel once its rules are in") {
  SKIP_WITHOUT_BPF();
  const Recorded recorded =
      Inside(RecordCommand({Workload("shapes"), "large_frames", "1"}), "leaf");
  INFO(recorded.Describe());
  CHECK(PercentUnder(recorded, {"main", "large_frames", "large_frames"}) > 90);
}

TEST_CASE("A call that ends a function is charged to that function") {
  SKIP_WITHOUT_BPF();
  const Recorded recorded = Inside(RecordShape("last_call"), "leaf");
  INFO(recorded.Describe());
  CHECK(PercentUnder(recorded, {"main", "ends_in_call", "never_returns", "leaf"}) == 100);
}

TEST_CASE("A signal handler's stack continues into the interrupted code") {
  SKIP_WITHOUT_BPF();
  const Recorded recorded = Inside(RecordShape(GENERATE("signal", "alternate_stack")), "leaf");
  INFO(recorded.Describe());
  CHECK(recorded.Percent([](const RecordedStack& stack) {
    return stack.Passes({"_start", "main", "interrupted", "raise", "handler", "leaf"});
  }) == 100);
  CHECK(recorded.profile.quality.in_kernel > recorded.profile.quality.samples / 2);
}

TEST_CASE("A realigned frame with an array of variable length is unwound") {
  SKIP_WITHOUT_BPF();
  const Recorded recorded = Inside(RecordShape("realigned"), "leaf");
  INFO(recorded.Describe());
  CHECK(PercentUnder(recorded, {"main", "realigned", "leaf"}) == 100);
}

TEST_CASE("A stack made by makecontext is incomplete, with a reason and no false frame") {
  SKIP_WITHOUT_BPF();
  const Recorded recorded = Inside(RecordShape("swapcontext"), "leaf");
  INFO(recorded.Describe());
  CHECK(recorded.Percent([](const auto& stack) {
    return stack.Calls({"[incomplete]", "coroutine", "leaf"});
  }) == 100);
  CHECK(recorded.profile.quality.incomplete.at("bad_return_address") > 200);
}

TEST_CASE("Assembly without CFI is left by its return address if it has no frame") {
  SKIP_WITHOUT_BPF();
  const Recorded recorded = Inside(RecordShape("frameless_assembly"), "frameless_assembly");
  INFO(recorded.Describe());
  CHECK(PercentUnder(recorded, {"main", "calls_assembly", "frameless_assembly"}) == 100);
}

TEST_CASE("Assembly without CFI on top of stale frames gets no false frame") {
  SKIP_WITHOUT_BPF();
  const Recorded recorded = Inside(RecordShape("hostile_assembly"), "hostile_assembly");
  INFO(recorded.Describe());
  CHECK(recorded.Percent([](const RecordedStack& stack) {
    return stack.Calls({"[incomplete]", "hostile_assembly"}) ||
           stack.Calls({"main", "calls_assembly", "hostile_assembly"});
  }) == 100);
  CHECK(recorded.profile.quality.incomplete.at("no_unwind_data") > 200);
}

TEST_CASE("Code in an anonymous page keeps its weight under a placeholder") {
  SKIP_WITHOUT_BPF();
  const Recorded recorded = RecordShape("generated_code");
  INFO(recorded.Describe());
  CHECK(PercentUnder(recorded, {"main", "calls_generated_code", "[anonymous code]"}) > 90);
  CHECK(recorded.profile.Total() > 250'000'000);
}

TEST_CASE("The stacks of OpenSSL's assembly reach the entry point") {
  SKIP_WITHOUT_BPF();
  const Recorded recorded = RecordCommand(
      {"openssl", "speed", "-elapsed", "-seconds", "1", "-bytes", "8192", "sha256", "rsa2048"});
  INFO(recorded.Describe());
  CHECK(recorded.PercentComplete() >= 99);
  CHECK(recorded.Where(&RecordedStack::IsComplete).Percent([](const RecordedStack& stack) {
    return stack.Has("__libc_start_main") || stack.Has("__libc_start_main_impl");
  }) > 97);
}

TEST_CASE("A binary with 3 million CFI rows has complete stacks") {
  SKIP_WITHOUT_BPF();
  const Recorded recorded = Inside(RecordCommand({Workload("many_rows")}), "rows");
  INFO(recorded.Describe());
  CHECK(PercentUnder(recorded, {"main", "rows"}) == 100);
}

}  // namespace sonde
