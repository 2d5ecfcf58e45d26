// Runs callbacks on one thread: posted work, timers and readiness of descriptors. Except where it
// says otherwise, everything here belongs to the thread that calls Run, or to any one thread while
// the loop is not running. Timers and descriptors must not outlive their loop.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "base/duration.h"
#include "base/result.h"
#include "base/unique_fd.h"

namespace boost::asio {
class io_context;
}

namespace sonde {

using Task = std::function<void()>;

class EventLoop;

// Hands work to a loop from any thread. It may outlive the loop, and then drops the work.
class Mailbox {
 public:
  void Post(Task task);

 private:
  friend class EventLoop;

  std::mutex mutex_;
  EventLoop* loop_ = nullptr;
};

class EventLoop {
 public:
  static Result<std::unique_ptr<EventLoop>> Create();

  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;
  ~EventLoop();

  // Until Stop. May be called again afterwards. An exception from a callback passes through.
  void Run();
  void Stop();

  // Any thread may call it.
  void Post(Task task);

  const std::shared_ptr<Mailbox>& mailbox() const { return mailbox_; }
  boost::asio::io_context& context() { return *context_; }

 private:
  EventLoop();

  std::unique_ptr<boost::asio::io_context> context_;
  std::shared_ptr<Mailbox> mailbox_;
};

// Once it is set again, cancelled or destroyed, its earlier task is never called.
class Timer {
 public:
  explicit Timer(EventLoop& loop);
  ~Timer();

  void Set(Duration delay, Task task);
  void Cancel();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// A non-blocking descriptor that a loop watches.
class WatchedFd {
 public:
  enum class Event { kReadable, kWritable };

  static Result<std::unique_ptr<WatchedFd>> Create(EventLoop& loop, UniqueFd fd);
  ~WatchedFd();

  // Negative once closed.
  int get() const;

  // Calls `task` once: on the event, on an error, or after Close or destruction.
  void Wait(Event event, Task task);
  void Close();

 private:
  struct State;
  explicit WatchedFd(EventLoop& loop);

  std::unique_ptr<State> state_;
};

}  // namespace sonde
