// Child processes for tests. Failures to start throw, which fails the test.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/duration.h"
#include "base/unique_fd.h"

namespace sonde {

using Arguments = std::vector<std::string>;

struct SubprocessOptions {
  std::vector<std::string> environment;  // KEY=VALUE, added to ours, less any SONDE_ variable.
  std::string directory;
  std::string input;
};

struct Outcome {
  int code = 0;  // 128 plus the signal, if one ended it.
  std::string out;
  std::string err;
  Duration cpu_time{0};  // With that of the children that it waited for.
};

// Runs in a process group of its own, which the destructor kills.
class Subprocess {
 public:
  // Returns once the program has been executed.
  explicit Subprocess(const Arguments& arguments, const SubprocessOptions& options = {});
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  pid_t pid() const { return pid_; }
  bool Running() const;
  void Signal(int signal) const;
  Outcome Wait();

  // What it has written so far.
  std::string Out() const;
  std::string Err() const;

 private:
  pid_t pid_ = 0;
  UniqueFd out_;
  UniqueFd err_;
  std::optional<Outcome> outcome_;
};

Outcome Run(const Arguments& arguments, const SubprocessOptions& options = {});

// The standard output of a command that has to succeed.
std::string OutputOf(const Arguments& arguments, const SubprocessOptions& options = {});

bool IsInstalled(const std::string& program);

}  // namespace sonde
