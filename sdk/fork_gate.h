// Makes fork wait, briefly, while a thread is somewhere that a child could not recover from: inside
// OpenSSL or SQLite, whose locks are global, or initializing a static. A fork that meets no such
// thread costs two atomic operations. Any thread may call these, but not from a signal handler.
#pragma once

namespace sonde {

// They nest. Holding waits for a fork that is under way.
void HoldOffFork();
void AllowFork();

class ForkHeldOff {
 public:
  ForkHeldOff() { HoldOffFork(); }
  ForkHeldOff(const ForkHeldOff&) = delete;
  ForkHeldOff& operator=(const ForkHeldOff&) = delete;
  ~ForkHeldOff() { AllowFork(); }
};

// Lifts the calling thread's outermost hold around a wait, if it has no other. Keeps errno.
class ForkAllowed {
 public:
  ForkAllowed();
  ForkAllowed(const ForkAllowed&) = delete;
  ForkAllowed& operator=(const ForkAllowed&) = delete;
  ~ForkAllowed();

 private:
  bool lifted_;
};

// The three handlers for pthread_atfork.
void CloseForkGate();
void OpenForkGateInParent();
void OpenForkGateInChild();

}  // namespace sonde
