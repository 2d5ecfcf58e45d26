// What tests/workloads/tenants.go is built to show.
#pragma once

#include "tests/recording/recorded.h"

namespace sonde {

// Whether `stack` is the workload's, with all 13 labels of `tenant` and no others of the program's.
inline bool IsTenantWork(const RecordedStack& stack, const std::string& tenant) {
  Labels expected = {{"tenant", tenant}, {std::string(40, 'k'), std::string(200, 'v')}};
  for (int i = 0; i < 11; ++i) expected["key" + std::to_string(i)] = "value" + std::to_string(i);
  Labels own = stack.labels;
  std::erase_if(own, [](const auto& label) { return IsBuiltInLabel(label.first); });
  return own == expected && stack.Passes({"runtime.goexit", "main.main", "main.serve",
                                          "runtime/pprof.Do", "main.work"});
}

}  // namespace sonde
