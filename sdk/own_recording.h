// A recording of this process whose windows add up to one profile. For one thread at a time.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "agent/recorder/recording.h"

namespace sonde {

class OwnRecording {
 public:
  // Gets the profile so far, on a thread of the recording.
  using Progress = std::function<void(const Profile&)>;

  static Result<std::unique_ptr<OwnRecording>> Start(RecordingOptions options,
                                                     Progress after_window = nullptr);

  // Stops, and waits until the last window has been passed on. False if that takes too long.
  bool StopWithin(Duration longest);
  void Stop() { recording_.reset(); }

  // Only once it has stopped. If the recording failed midway, a note in the profile says so.
  const Profile& profile() const { return profile_; }

 private:
  OwnRecording() = default;

  Status Add(Profile window);
  void Note(const Error& error);

  Progress after_window_;
  Profile profile_;
  bool has_window_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool ended_ = false;
  std::unique_ptr<Recording> recording_;  // Last, as its thread writes to the others.
};

// In the format of the path's extension.
Status WriteProfile(const Profile& profile, const std::string& path);

}  // namespace sonde
