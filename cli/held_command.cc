#include "cli/held_command.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cstdlib>

#include "base/byte_reader.h"
#include "base/file.h"
#include "base/text.h"

namespace sonde {
namespace {

// A successful exec closes `gate`. A failed one writes its errno there.
[[noreturn]] void RunWhenReleased(const std::vector<std::string>& arguments,
                                  const HeldCommand::Options& options, int gate) {
  std::vector<char*> argv(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) argv[i] = const_cast<char*>(arguments[i].c_str());
  unsetenv("SONDE_TOKEN");
  for (const std::string& variable : options.environment)
    putenv(const_cast<char*>(variable.c_str()));
  if (options.output_to_standard_error) dup2(STDERR_FILENO, STDOUT_FILENO);
  char go = 0;
  if (read(gate, &go, 1) == 1) {
    sigprocmask(SIG_SETMASK, &options.signal_mask, nullptr);
    execvp(argv[0], argv.data());
    const int code = errno;
    send(gate, &code, sizeof code, MSG_NOSIGNAL);
  }
  _exit(EXIT_FAILURE);
}

}  // namespace

Result<std::unique_ptr<HeldCommand>> HeldCommand::Start(const std::vector<std::string>& arguments,
                                                        const Options& options) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return FailWithErrno("cannot start the command: socketpair");
  }
  UniqueFd ours(ends[0]);
  const UniqueFd theirs(ends[1]);
  // If our parent left it ignored, the kernel would discard the exit code.
  const auto child_action = signal(SIGCHLD, SIG_DFL);
  const pid_t pid = fork();
  if (pid < 0) return FailWithErrno("cannot start the command: fork");
  if (pid == 0) {
    signal(SIGCHLD, child_action);
    ours.Reset();
    RunWhenReleased(arguments, options, theirs.get());
  }
  return std::unique_ptr<HeldCommand>(new HeldCommand(arguments[0], pid, std::move(ours)));
}

HeldCommand::~HeldCommand() {
  if (!gate_) return;
  gate_.Reset();
  waitpid(pid_, nullptr, 0);
}

Status HeldCommand::Release() {
  const std::string context = "cannot run " + Quote(program_);
  if (send(gate_.get(), "", 1, MSG_NOSIGNAL) != 1) return SystemError(errno, context);
  SONDE_ASSIGN(const std::string answer, ReadAll(gate_.get()).Within(context));
  if (!answer.empty()) return SystemError(ByteReader(AsBytes(answer)).Read<int>(), context);
  gate_.Reset();
  return {};
}

std::optional<int> HeldCommand::ExitCode() {
  int status = 0;
  if (!exit_code_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return exit_code_;
}

}  // namespace sonde
