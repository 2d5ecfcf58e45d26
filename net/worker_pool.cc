#include "net/worker_pool.h"

namespace sonde {

WorkerPool::WorkerPool(int threads) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { Work(); });
}

WorkerPool::~WorkerPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void WorkerPool::Post(const std::shared_ptr<Strand>& strand, Task task) {
  const std::lock_guard lock(mutex_);
  strand->tasks_.push_back(std::move(task));
  if (strand->tasks_.size() > 1) return;
  ready_.push_back(strand);
  changed_.notify_one();
}

void WorkerPool::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || !ready_.empty(); });
    if (ready_.empty()) return;
    const std::shared_ptr<Strand> strand = std::move(ready_.front());
    ready_.pop_front();
    Task task = std::move(strand->tasks_.front());
    lock.unlock();
    task();
    task = nullptr;  // What it holds is released outside the lock.
    lock.lock();
    strand->tasks_.pop_front();
    if (!strand->tasks_.empty()) ready_.push_back(strand);
  }
}

}  // namespace sonde
