#include "cli/local_recording.h"

#include <sys/eventfd.h>

#include "agent/samplers/host_samplers.h"

namespace sonde {

Result<std::unique_ptr<LocalRecording>> LocalRecording::Start(const RecordingOptions& options) {
  RegisterHostSamplers();
  std::unique_ptr<LocalRecording> local(new LocalRecording);
  LocalRecording& self = *local;
  self.ended_.Reset(eventfd(0, EFD_CLOEXEC));
  if (!self.ended_) return FailWithErrno("eventfd");
  const auto on_window = [&self](Window window) {
    if (self.merged_.ok()) self.merged_ = self.merger_.Add(std::move(window.profile));
  };
  const auto on_end = [&self](Result<RecordingEnd> end) {
    self.end_ = std::move(end);
    eventfd_write(self.ended_.get(), 1);
  };
  SONDE_ASSIGN(self.recording_, Recording::Start(options, {on_window, on_end}));
  return local;
}

LocalRecording::Outcome LocalRecording::Finish() {
  recording_.reset();
  if (!merged_.ok()) end_ = merged_.error();
  return {std::move(merger_).Finish(), end_};
}

}  // namespace sonde
