// Threads of the SDK. Any thread may start one.
#pragma once

#include <pthread.h>

#include <csignal>
#include <functional>
#include <thread>

namespace sonde {

// The thread takes none of the program's signals, and so cannot raise SIGPIPE in it either. Faults
// stay open, as blocking one would make it fatal. `body` must not throw.
inline std::thread StartOwnThread(const char* name, std::function<void()> body) {
  // Inherited, so that there is no moment at which the new thread takes a signal.
  struct Blocked {
    Blocked() {
      sigset_t all;
      sigfillset(&all);
      for (const int fault : {SIGBUS, SIGSEGV, SIGFPE, SIGILL, SIGSYS}) sigdelset(&all, fault);
      pthread_sigmask(SIG_BLOCK, &all, &previous);
    }
    ~Blocked() { pthread_sigmask(SIG_SETMASK, &previous, nullptr); }
    sigset_t previous{};
  };
  const Blocked blocked;
  return std::thread([name, body = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    body();
  });
}

}  // namespace sonde
