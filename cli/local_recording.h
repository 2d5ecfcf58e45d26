// A recording on this host whose windows are merged into one profile. For one thread at a time.
#pragma once

#include <memory>
#include <optional>

#include "agent/recorder/recording.h"
#include "agent/recorder/window_merger.h"
#include "base/unique_fd.h"

namespace sonde {

class LocalRecording {
 public:
  struct Outcome {
    Profile profile;  // What was recorded, even if the recording then failed.
    Result<RecordingEnd> end;
  };

  static Result<std::unique_ptr<LocalRecording>> Start(const RecordingOptions& options);

  const std::string& sampler() const { return recording_->sampler(); }

  // Turns readable when the recording has ended and is named.
  int ended_fd() const { return ended_.get(); }

  void Stop() { recording_->Stop(); }

  // Stops the recording if it still runs, and waits for it. Call once, last.
  Outcome Finish();

 private:
  LocalRecording() = default;

  WindowMerger merger_;
  Status merged_;
  Result<RecordingEnd> end_ = RecordingEnd{};
  UniqueFd ended_;
  std::unique_ptr<Recording> recording_;  // Last, as its thread writes to the others.
};

}  // namespace sonde
