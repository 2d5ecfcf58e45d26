#include <fnmatch.h>

#include <map>
#include <random>

#include "agent/samplers/bpf_support.h"
#include "agent/samplers/name_pattern.h"
#include "agent/samplers/perf_event.h"
#include "agent/samplers/slot_ring.h"
#include "tests/support/test.h"

namespace sonde {

TEST_CASE("A compiled pattern matches what fnmatch does") {
  for (const char* glob : {"nginx", "ng*", "*x", "*", "n?inx", "a*b*c", "[a-c]*[!x]", "[]a]",
                           "a\\*", "py[[:digit:]].*", "a[", "**a"}) {
    const sonde_name_pattern pattern = Must(CompileNamePattern(glob));
    for (const char* name : {"nginx", "nginx2", "ng", "", "abc", "abbcbc", "acb", "]", "a", "a*",
                             "py3.11", "pyx.1", "a["}) {
      INFO(glob << " on " << name);
      CHECK(sonde_name_matches(&pattern, name, 128) == (fnmatch(glob, name, 0) == 0));
    }
  }
  CHECK_THAT(MustFail(CompileNamePattern(std::string(64, 'a'))), Has("limit of 63"));
}

TEST_CASE("A list of CPUs may have holes") {
  CHECK(Must(ParseCpuList("0,2-3\n")) == std::vector{0, 2, 3});
  for (const char* text : {"", "3-1", "1-2-3", "a", "1,1"}) CHECK_FALSE(ParseCpuList(text).ok());
}

TEST_CASE("Kernels that can lock up are told from those that cannot") {
  CHECK(CheckKernelIsSafe("5.18.19", "#1").ok());
  CHECK_FALSE(CheckKernelIsSafe("5.19.0-46-generic", "#47-Ubuntu").ok());
  CHECK_FALSE(CheckKernelIsSafe("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)").ok());
  CHECK(CheckKernelIsSafe("6.1.0-18-amd64", "#1 SMP Debian 6.1.76-1 (2024-02-01)").ok());
  CHECK_FALSE(CheckKernelIsSafe("6.3.9", "#1").ok());
  CHECK(CheckKernelIsSafe("6.3.10", "#1").ok());
}

TEST_CASE("A run of slots is evicted well before its slots are handed out again") {
  constexpr uint32_t kSlots = 1024;
  std::vector<int> owner_of(kSlots, -1);
  std::map<int, uint64_t> evicted_at;  // By how many slots had been handed out.
  uint64_t handed_out = 0;
  SlotRing ring(kSlots, 100, [&](uint64_t owner, uint32_t) { evicted_at[owner] = handed_out; });
  std::mt19937 random(1);
  for (int owner = 0; owner < 2000; ++owner) {
    const uint32_t count = 1 + random() % 32;
    const uint32_t first = ring.Allocate(owner, count);
    REQUIRE(first + count <= kSlots);
    for (uint32_t slot = first; slot < first + count; ++slot) {
      const int earlier = std::exchange(owner_of[slot], owner);
      if (earlier >= 0) REQUIRE(evicted_at.at(earlier) + 32 < handed_out);
    }
    handed_out += count;
  }
}

}  // namespace sonde
