// Turns captures into samples, through what this process had mapped when each was taken. For one
// thread at a time.
#pragma once

#include <memory>

#include "agent/recorder/options.h"
#include "agent/recorder/sampler.h"
#include "sdk/capture_ring.h"

namespace sonde {

class OwnProcess {
 public:
  // Call it before the first capture is taken. Fails if `options` ask for another process or for
  // kernel frames.
  static Result<std::unique_ptr<OwnProcess>> Open(const RecordingOptions& options);

  virtual ~OwnProcess() = default;

  // Looks for libraries that were loaded or unloaded, which is cheap. Call it on every Drain: a
  // library that comes and goes between two calls leaves its stacks incomplete.
  virtual void Refresh() = 0;

  // The result lasts until the next call of any method, and no longer than `capture`. To keep a
  // frame, hold its binary's shared_from_this().
  virtual Sample ToSample(const Capture& capture) = 0;

  // As Sampler::Sweep.
  virtual void Sweep() = 0;
};

}  // namespace sonde
