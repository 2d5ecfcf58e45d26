// The command of `sonde record -- COMMAND`. It is started and held back just before its exec, so
// that a recording can cover it from its first instruction. For the main thread.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/unique_fd.h"

namespace sonde {

class HeldCommand {
 public:
  struct Options {
    bool output_to_standard_error = false;
    sigset_t signal_mask{};
    std::vector<std::string> environment;  // KEY=VALUE sets a variable, and KEY alone removes it.
  };

  // Call before any thread is started. The command does not get SONDE_TOKEN.
  static Result<std::unique_ptr<HeldCommand>> Start(const std::vector<std::string>& arguments,
                                                    const Options& options);

  // A command that was never released ends without having run.
  ~HeldCommand();

  pid_t pid() const { return pid_; }

  // Lets it exec. ErrorKind::kNotFound if there is no such program.
  Status Release();

  // As a shell gives it, if the command has ended.
  std::optional<int> ExitCode();

 private:
  HeldCommand(std::string program, pid_t pid, UniqueFd gate)
      : program_(std::move(program)), pid_(pid), gate_(std::move(gate)) {}

  std::string program_;
  pid_t pid_;
  UniqueFd gate_;
  std::optional<int> exit_code_;
};

}  // namespace sonde
