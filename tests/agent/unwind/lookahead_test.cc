#include "agent/unwind/rules.h"
#include "agent/unwind/x86_64_lookahead.h"
#include "tests/support/elf_files.h"

namespace sonde {
namespace {

TEST_CASE("reading ahead in the C++ library finds the frame size that its unwind data gives") {
  const std::string path = LoadedLibrary("libstdc++.so.6");
  const Binary binary(OpenElf(path), path, nullptr);
  size_t compared = 0;
  std::vector<uint64_t> differ_at;
  for (const auto& [address, expected] : RulesIn(binary, {{0}, {UINT64_MAX}})) {
    const std::optional<sonde_rule> rule = RuleFromCodeAhead(*binary.file(), address);
    if (!rule || rule->kind != expected.kind) continue;
    ++compared;
    if (rule->cfa_offset != expected.cfa_offset) differ_at.push_back(address.value);
  }
  CHECK(compared > 5000);
  CAPTURE(differ_at);
  CHECK(differ_at.empty());
}

}  // namespace
}  // namespace sonde
