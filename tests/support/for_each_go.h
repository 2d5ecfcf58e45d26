// Runs a test's body with each Go release under test.
#pragma once

#include <functional>

#include "tests/support/go_toolchain.h"
#include "tests/support/test.h"

namespace sonde {

inline void ForEachGo(const std::function<void(const GoToolchain&, int release)>& check) {
  const std::vector<GoToolchain> toolchains = GoToolchain::UnderTest();
  if (toolchains.empty()) SKIP_TEST("needs Debian's Go, and Go 1.26 as ci/test.sh installs it");
  for (const GoToolchain& go : toolchains) {
    const int release = go.release();
    INFO("Go 1." << release);
    check(go, release);
  }
}

}  // namespace sonde
