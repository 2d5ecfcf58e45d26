#include "sdk/own_recording.h"

#include <unistd.h>

#include "base/file.h"
#include "profile/formats/format.h"
#include "profile/merge.h"

namespace sonde {

Result<std::unique_ptr<OwnRecording>> OwnRecording::Start(RecordingOptions options,
                                                          Progress after_window) {
  options.target = {.kind = Target::Kind::kPid, .pid = getpid()};
  std::unique_ptr<OwnRecording> own(new OwnRecording);
  OwnRecording& self = *own;
  self.after_window_ = std::move(after_window);
  const auto on_window = [&self](Window window) {
    try {
      if (const Status added = self.Add(std::move(window.profile)); !added) {
        self.Note(added.error());
      }
      if (self.after_window_) self.after_window_(self.profile_);
    } catch (const std::exception& exception) {
      self.Note(Fail("{}", exception.what()));
    }
  };
  const auto on_end = [&self](const Result<RecordingEnd>& end) {
    if (!end) self.Note(end.error());
    if (!end && self.after_window_) self.after_window_(self.profile_);
    const std::lock_guard lock(self.mutex_);
    self.ended_ = true;
    self.changed_.notify_all();
  };
  SONDE_ASSIGN(self.recording_, Recording::Start(options, {on_window, on_end}));
  return own;
}

bool OwnRecording::StopWithin(Duration longest) {
  recording_->Stop();
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, longest, [this] { return ended_; });
}

Status OwnRecording::Add(Profile window) {
  if (std::exchange(has_window_, true)) {
    ProfileMerger merger;
    SONDE_TRY(merger.Add(profile_, {.superseded = true}));
    SONDE_TRY(merger.Add(window));
    window = std::move(merger).Finish();
  }
  profile_ = std::move(window);
  return {};
}

void OwnRecording::Note(const Error& error) {
  profile_.quality.notes.insert("a part of the recording is missing: " + error.message);
}

Status WriteProfile(const Profile& profile, const std::string& path) {
  SONDE_ASSIGN(const Format format, FormatByExtension(path));
  SONDE_ASSIGN(const std::string bytes, Render(profile, View(), format));
  return WriteFileAtomically(path, bytes);
}

}  // namespace sonde
