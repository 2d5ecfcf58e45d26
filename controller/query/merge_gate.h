// Limits the merges that run or wait at once. Each holds one of the server's workers, and the rest
// must stay free for uploads and light requests. Any thread may call it.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

namespace sonde {

class MergeGate {
 public:
  static constexpr int kRunning = 2;
  static constexpr int kAdmitted = 4;  // Those that run, and those that wait.

  // Waits for a turn and runs `merge`. False, at once, if too many are admitted already.
  bool Run(const std::function<void()>& merge);

  int admitted();

 private:
  class Turn;

  std::mutex mutex_;
  std::condition_variable freed_;
  int admitted_ = 0;
  int running_ = 0;
};

}  // namespace sonde
