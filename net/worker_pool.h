// Threads for work that may block. Any thread may call it.
#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "net/event_loop.h"

namespace sonde {

class WorkerPool {
 public:
  // The tasks of one strand run one at a time, in order.
  class Strand {
    friend class WorkerPool;
    std::list<Task> tasks_;  // The front is running, or the strand is in `ready_`.
  };

  explicit WorkerPool(int threads);

  // Finishes every task first.
  ~WorkerPool();

  // `task` must not throw.
  void Post(const std::shared_ptr<Strand>& strand, Task task);

 private:
  void Work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<Strand>> ready_;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace sonde
