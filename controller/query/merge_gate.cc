#include "controller/query/merge_gate.h"

namespace sonde {

// Gives the turn back even if the merge throws, as when memory runs out.
class MergeGate::Turn {
 public:
  explicit Turn(MergeGate& gate) : gate_(gate) {}
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const std::lock_guard lock(gate_.mutex_);
    --gate_.running_;
    --gate_.admitted_;
    gate_.freed_.notify_one();
  }

 private:
  MergeGate& gate_;
};

bool MergeGate::Run(const std::function<void()>& merge) {
  {
    std::unique_lock lock(mutex_);
    if (admitted_ == kAdmitted) return false;
    ++admitted_;
    freed_.wait(lock, [this] { return running_ < kRunning; });
    ++running_;
  }
  const Turn turn(*this);
  merge();
  return true;
}

int MergeGate::admitted() {
  const std::lock_guard lock(mutex_);
  return admitted_;
}

}  // namespace sonde
