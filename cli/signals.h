// The signals that end a recording early, and the end of a command, as something to wait for. For
// the main thread, before any other is started.
#pragma once

#include <poll.h>
#include <sys/signalfd.h>

#include <array>
#include <csignal>

#include "cli/held_command.h"

namespace sonde {

class Signals {
 public:
  Signals() {
    sigset_t watched;
    sigemptyset(&watched);
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGCHLD}) {
      struct sigaction action {};
      sigaction(number, nullptr, &action);
      // Under nohup, a hang-up is not meant to end anything.
      if (number != SIGHUP || action.sa_handler != SIG_IGN) sigaddset(&watched, number);
    }
    sigprocmask(SIG_BLOCK, &watched, &original_mask_);
    fd_.Reset(signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK));
  }

  const sigset_t& original_mask() const { return original_mask_; }

  // While this lives, the signals have their usual effect, for work that could block for ever.
  class Usual {
   public:
    explicit Usual(const Signals& signals) {
      sigprocmask(SIG_SETMASK, &signals.original_mask_, &held_);
    }
    Usual(const Usual&) = delete;
    Usual& operator=(const Usual&) = delete;
    ~Usual() { sigprocmask(SIG_SETMASK, &held_, nullptr); }

   private:
    sigset_t held_{};
  };

  // Waits a moment for a signal or for `other`, and says whether `other` is readable.
  bool Wait(int other) const {
    std::array<pollfd, 2> fds = {{{other, POLLIN}, {fd_.get(), POLLIN}}};
    poll(fds.data(), fds.size(), 250);
    return fds[0].revents != 0;
  }

  // Whether we were asked to stop. The request is passed on to `command`, unless it came from the
  // terminal, which tells the command too, except that a hang-up goes to a session's leader alone.
  bool TakeRequestToStop(const HeldCommand* command) const {
    bool asked = false;
    for (signalfd_siginfo info{}; read(fd_.get(), &info, sizeof info) == sizeof info;) {
      if (info.ssi_signo == SIGCHLD) continue;
      asked = true;
      const bool only_to_us =
          info.ssi_code != SI_KERNEL || (info.ssi_signo == SIGHUP && getsid(0) == getpid());
      if (command != nullptr && only_to_us) {
        kill(command->pid(), static_cast<int>(info.ssi_signo));
      }
    }
    return asked;
  }

 private:
  sigset_t original_mask_{};
  UniqueFd fd_;
};

}  // namespace sonde
