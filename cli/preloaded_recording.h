// Records a command from inside, by preloading libsonde into it and its descendants. Each process
// writes a file of its own, and those are merged. It needs no privilege. For one thread at a time.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "agent/recorder/options.h"
#include "profile/profile.h"

namespace sonde {

class PreloadedRecording {
 public:
  // Whether only a sampler inside the process can do what `options` ask.
  static bool IsNeededFor(const RecordingOptions& options);

  static Result<std::unique_ptr<PreloadedRecording>> Prepare(const RecordingOptions& options);

  PreloadedRecording(const PreloadedRecording&) = delete;
  PreloadedRecording& operator=(const PreloadedRecording&) = delete;
  ~PreloadedRecording();

  // For the command, as in HeldCommand::Options.
  const std::vector<std::string>& environment() const { return environment_; }

  // Call once the command has ended and been waited for. `exit_code` is as a shell gives it.
  Result<Profile> Collect(int exit_code) const;

 private:
  PreloadedRecording(std::string folder, bool is_cpu, bool runs_to_the_end)
      : folder_(std::move(folder)), is_cpu_(is_cpu), runs_to_the_end_(runs_to_the_end) {}

  std::vector<std::string> Files() const;

  std::string folder_;
  bool is_cpu_;
  bool runs_to_the_end_;
  std::vector<std::string> environment_;
};

}  // namespace sonde
