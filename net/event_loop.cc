#include "net/event_loop.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace sonde {
namespace {

namespace asio = boost::asio;
using Clock = std::chrono::steady_clock;
using Executor = asio::io_context::executor_type;
using AsioTimer = asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor>;
using Descriptor = asio::posix::basic_stream_descriptor<Executor>;
using boost::system::error_code;

}  // namespace

void Mailbox::Post(Task task) {
  const std::lock_guard lock(mutex_);
  if (loop_ != nullptr) loop_->Post(std::move(task));
}

EventLoop::EventLoop()
    : context_(std::make_unique<asio::io_context>(1)), mailbox_(std::make_shared<Mailbox>()) {
  // The first timer makes Asio open its descriptors, which is all that can fail.
  const AsioTimer first(context_->get_executor());
  mailbox_->loop_ = this;
}

Result<std::unique_ptr<EventLoop>> EventLoop::Create() {
  try {
    return std::unique_ptr<EventLoop>(new EventLoop());
  } catch (const boost::system::system_error& error) {
    return SystemError(error.code().value(), "cannot create an event loop");
  }
}

EventLoop::~EventLoop() {
  const std::lock_guard lock(mailbox_->mutex_);
  mailbox_->loop_ = nullptr;
}

void EventLoop::Run() {
  const auto guard = asio::make_work_guard(*context_);
  context_->restart();
  context_->run();
}

void EventLoop::Stop() { context_->stop(); }

void EventLoop::Post(Task task) { asio::post(*context_, std::move(task)); }

struct Timer::State {
  explicit State(EventLoop& loop) : timer(loop.context().get_executor()) {}

  AsioTimer timer;
  // Asio cannot take back a wait that has expired and is queued, so each wait checks this.
  uint64_t generation = 0;
};

Timer::Timer(EventLoop& loop) : state_(std::make_shared<State>(loop)) {}
Timer::~Timer() = default;

void Timer::Set(Duration delay, Task task) {
  state_->timer.expires_after(delay);
  state_->timer.async_wait([weak = std::weak_ptr(state_), generation = ++state_->generation,
                            task = std::move(task)](error_code) {
    const std::shared_ptr<State> state = weak.lock();
    if (state && state->generation == generation) task();
  });
}

void Timer::Cancel() {
  ++state_->generation;
  state_->timer.cancel();
}

struct WatchedFd::State {
  explicit State(EventLoop& loop) : descriptor(loop.context().get_executor()) {}

  Descriptor descriptor;
};

WatchedFd::WatchedFd(EventLoop& loop) : state_(std::make_unique<State>(loop)) {}
WatchedFd::~WatchedFd() = default;

Result<std::unique_ptr<WatchedFd>> WatchedFd::Create(EventLoop& loop, UniqueFd fd) {
  std::unique_ptr<WatchedFd> watched(new WatchedFd(loop));
  error_code error;
  watched->state_->descriptor.assign(fd.get(), error);
  if (error) return SystemError(error.value(), "cannot watch a descriptor");
  fd.Release();
  return watched;
}

int WatchedFd::get() const { return state_->descriptor.native_handle(); }

void WatchedFd::Wait(Event event, Task task) {
  state_->descriptor.async_wait(
      event == Event::kReadable ? Descriptor::wait_read : Descriptor::wait_write,
      [task = std::move(task)](error_code) { task(); });
}

void WatchedFd::Close() {
  error_code ignored;
  state_->descriptor.close(ignored);
}

}  // namespace sonde
