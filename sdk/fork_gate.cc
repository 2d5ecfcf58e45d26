#include "sdk/fork_gate.h"

#include <atomic>
#include <cerrno>
#include <thread>

#include "base/clock.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

// Both waits are bounded, because either side may hold a lock of the host's that the other needs.
// At worst the child's own agent then stalls; the host never does.
constexpr Duration kLongestWait = 1s;

// Each side counts itself in and then looks at the other, which needs sequential consistency.
std::atomic<int> holders;
std::atomic<int> forks;
thread_local int depth = 0;

void Pause() {
  const int saved_errno = errno;
  std::this_thread::sleep_for(100us);
  errno = saved_errno;
}

}  // namespace

void HoldOffFork() {
  if (depth++ != 0) return;
  ++holders;
  if (forks == 0) return;
  for (const BootTime deadline = BootNow() + kLongestWait; forks != 0 && BootNow() < deadline;) {
    --holders;
    Pause();
    ++holders;
  }
}

void AllowFork() {
  if (--depth == 0) --holders;
}

ForkAllowed::ForkAllowed() : lifted_(depth == 1) {
  if (lifted_) AllowFork();
}

ForkAllowed::~ForkAllowed() {
  if (lifted_) HoldOffFork();
}

void CloseForkGate() {
  ++forks;
  // Other fork handlers on this thread then pass the gate.
  const int own = depth++ != 0 ? 1 : 0;
  if (holders == own) return;
  for (const BootTime deadline = BootNow() + kLongestWait; holders > own && BootNow() < deadline;) {
    Pause();
  }
}

void OpenForkGateInParent() {
  --depth;
  --forks;
}

void OpenForkGateInChild() {
  holders = --depth != 0 ? 1 : 0;
  forks = 0;
}

}  // namespace sonde
