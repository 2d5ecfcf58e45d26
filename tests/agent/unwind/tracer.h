// Runs a program one instruction at a time, from its entry point. It knows the true call stack
// without any unwinding, by watching calls, returns and signals. Failures throw.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <string>
#include <vector>

#include "agent/unwind/walk.h"

namespace sonde {

struct TrueFrame {
  enum class Kind { kCall, kInterrupted, kSignalReturn };

  Kind kind = Kind::kCall;
  uint64_t resumes_at = 0;
};

class Tracer final : public sonde_memory {
 public:
  explicit Tracer(const std::string& program);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  // Runs one instruction, or enters a signal's handler. False once the program has exited.
  bool Step();
  // Makes the next step enter the handler of `signal`.
  void Interrupt(int signal) { pending_signal_ = signal; }

  pid_t pid() const { return pid_; }
  uint64_t pc() const { return registers_.rip; }
  Registers registers() const;
  // The callers, root first.
  const std::vector<TrueFrame>& callers() const { return callers_; }
  bool IsInHandler() const;

  bool Read(__u64 address, void* into, size_t size) const override;

 private:
  bool Resume(int request, int signal);
  void RunToEntryPoint();
  uint64_t Word(uint64_t address) const;

  pid_t pid_ = 0;
  user_regs_struct registers_{};
  int stop_signal_ = 0;
  int pending_signal_ = 0;
  std::vector<TrueFrame> callers_;
};

}  // namespace sonde
