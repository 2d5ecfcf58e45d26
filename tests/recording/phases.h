// Records tests/workloads/phases.go.
#pragma once

#include "tests/recording/recorded.h"

namespace sonde {

// `phases` are PHASE=MILLISECONDS. They follow a phase "spin", during which the sampler gets to
// know the program.
inline Recorded RecordPhases(const std::string& program, const Arguments& phases,
                             const SubprocessOptions& options = {}) {
  Arguments command = {program, "spin=100"};
  command.insert(command.end(), phases.begin(), phases.end());
  return RecordCommand(command, {"--hz", "1999"}, options);
}

inline Recorded InPhase(const Recorded& recorded, const std::string& phase) {
  return recorded.Where(
      [&](const RecordedStack& stack) { return LabelValue(stack.labels, "phase") == phase; });
}

inline Recorded Within(const Recorded& recorded, const std::string& function) {
  return recorded.Where([&](const RecordedStack& stack) { return stack.Has(function); });
}

}  // namespace sonde
