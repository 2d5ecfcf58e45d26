// The signal of our CPU timers: which one it is, and its handler, which copies the interrupted
// thread into a ring. The handler is never removed, so a signal that comes late harms nobody.
#pragma once

#include <csignal>
#include <memory>

#include "base/duration.h"
#include "sdk/capture_ring.h"

namespace sonde {

// The signal for timers to send, with our handler on it. It changes if the program takes ours for
// itself, so ask again now and then. Any thread may call it.
Result<int> ClaimTimerSignal();

// Leads the signals of one recording's timers to its ring. For one thread at a time.
class SignalRoute {
 public:
  // A capture weighs `period` for each time that its timer ran out. `ring` must outlive the route.
  static Result<std::unique_ptr<SignalRoute>> Open(CaptureRing& ring, Duration period);

  // Returns once no handler uses the ring.
  ~SignalRoute();

  // What the timers have to send with the signal.
  sigval value() const;

 private:
  explicit SignalRoute(uint64_t key) : key_(key) {}

  const uint64_t key_;
};

}  // namespace sonde
