// Runs `sonde record` and answers questions about the result. Failures throw, which fails the test.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "profile/profile.h"
#include "tests/support/files.h"
#include "tests/support/subprocess.h"

namespace sonde {

struct RecordedStack {
  std::vector<std::string> frames;  // Root first. Kernel frames end in _[k].
  Labels labels;
  int64_t weight = 0;

  bool Has(const std::string& function) const;
  // Whether these functions appear in this order, with or without others between them.
  bool Passes(const std::vector<std::string>& functions) const;
  // Whether they appear in this order, each calling the next.
  bool Calls(const std::vector<std::string>& functions) const;
  bool IsComplete() const { return frames.front() != "[incomplete]"; }
};

using StackTest = std::function<bool(const RecordedStack&)>;

struct Recorded {
  static Recorded FromBytes(const std::string& bytes);

  Profile profile;
  std::vector<RecordedStack> stacks;  // Heaviest first.
  Outcome outcome;

  int64_t Weight(const StackTest& test) const;
  double Percent(const StackTest& test) const;
  double PercentIn(const std::string& function) const;
  double PercentComplete() const;
  // Only the stacks that pass `test`.
  Recorded Where(const StackTest& test) const;
  // The quality and the heaviest stacks, for INFO.
  std::string Describe() const;
};

// A `sonde record` in the background, at 999 Hz unless `arguments` say otherwise.
class Recorder {
 public:
  // `prefix` runs sonde, as in {"unshare", "--pid", ...}.
  explicit Recorder(const Arguments& arguments, const Arguments& prefix = {},
                    const SubprocessOptions& options = {});

  const Subprocess& process() const { return process_; }

  // Returns once its timers run. Not with a prefix that forks.
  void AwaitStart() const;
  Recorded Wait();
  // Ends the recording as Ctrl-C would.
  Recorded Stop();

 private:
  TemporaryDirectory directory_;
  Subprocess process_;
};

Recorded RecordCommand(const Arguments& command, Arguments flags = {},
                       const SubprocessOptions& options = {});

// The CPU time that a running process has used.
Duration CpuTimeOf(pid_t pid);
// Returns once `pid` has used `more` from now.
void AwaitCpuTime(pid_t pid, Duration more);

}  // namespace sonde
