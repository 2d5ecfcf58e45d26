// One use of a sampler, from its start to a call tree for each window.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "agent/recorder/options.h"
#include "base/clock.h"
#include "base/result.h"
#include "profile/profile.h"

namespace sonde {

struct Window {
  BootTime start;
  BootTime end;
  Profile profile;  // Whole, named, and with its quality record. May hold no sample.
};

struct RecordingEnd {
  enum class Reason { kDuration, kTargetEnded, kStopped };

  Reason reason = Reason::kDuration;
  bool matched = false;  // Whether the target ever covered a process, busy or not.
};

// Both are called on a thread of the recording, one at a time: `window` for each window in order,
// and then `end` once. They may block without stalling the sampler, and must not destroy the
// Recording. By the time of `end`, every BPF object and perf event has been released.
struct RecordingCallbacks {
  std::function<void(Window)> window;
  std::function<void(Result<RecordingEnd>)> end;
};

// Any thread may call its methods. Several recordings may run at once.
class Recording {
 public:
  // Returns with the sampler running, which takes some tens of milliseconds. After an error no
  // callback is called. A `--pid` that does not exist is ErrorKind::kNotFound.
  static Result<std::unique_ptr<Recording>> Start(const RecordingOptions& options,
                                                  RecordingCallbacks callbacks);

  // Stops, and waits for `end` to have returned.
  virtual ~Recording() = default;

  // Ends the recording early and returns at once. The partial window is still delivered.
  virtual void Stop() = 0;

  // Ends the current window now, and returns at once. No sample is lost or counted twice.
  virtual void EndWindowNow() = 0;

  // What its own threads have used so far. Not from a callback.
  virtual Duration CpuTime() = 0;

  // The sampler in use, never "auto".
  virtual const std::string& sampler() const = 0;
};

}  // namespace sonde
