// The latest windows of a look-back recording, compressed and in bounded memory. Pure.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "agent/recorder/recording.h"

namespace sonde {

// On each sample from before a trigger fired, with the value "true".
inline constexpr std::string_view kLookBackLabel = "look_back";

struct LookBackWindow {
  BootTime start;
  BootTime end;
  std::string tree;  // An encoded profile.
};

class LookBackRing {
 public:
  static constexpr size_t kMaxBytes = size_t{4} << 20;

  // Keeps what ended less than `span` before this one did, as far as it fits.
  void Add(LookBackWindow window, Duration span);

  struct Taken {
    std::vector<LookBackWindow> windows;
    bool clipped = false;  // Some did not fit the ring.
  };
  // The windows that ended after `from`.
  Taken Since(BootTime from) const;

 private:
  std::deque<LookBackWindow> windows_;
  size_t bytes_ = 0;
  std::optional<BootTime> clipped_until_;
};

// Makes windows of a run: with only the samples of `pid`, unless it is zero, and with
// kLookBackLabel. Neighbours are joined, since each window costs a commit and a table of names. An
// error is a window that is lost.
std::vector<Result<Window>> ToRunWindows(const LookBackRing::Taken& taken, pid_t pid);

}  // namespace sonde
