#include "net/web_socket.h"

namespace sonde {
namespace {

constexpr size_t kMaxQueuedBytes = size_t{8} << 20;

Error Ended(std::string reason) { return {ErrorKind::kUnavailable, std::move(reason)}; }

}  // namespace

WebSocket::WebSocket(std::shared_ptr<Channel> channel, std::shared_ptr<WebSocketFraming> framing,
                     Duration heartbeat, Callbacks callbacks)
    : channel_(std::move(channel)),
      framing_(std::move(framing)),
      heartbeat_(heartbeat),
      callbacks_(std::move(callbacks)),
      timer_(channel_->loop()) {}

std::shared_ptr<WebSocket> WebSocket::Start(std::shared_ptr<Channel> channel,
                                            std::shared_ptr<WebSocketFraming> framing,
                                            Duration heartbeat, Callbacks callbacks) {
  std::shared_ptr<WebSocket> socket(
      new WebSocket(std::move(channel), std::move(framing), heartbeat, std::move(callbacks)));
  socket->timer_.Set(heartbeat, [self = socket.get()] { self->Beat(); });
  return socket;
}

void WebSocket::Read() {
  if (reading_ || closing_ || ended_) return;
  reading_ = true;
  pinged_.reset();  // An answer could not be heard until now.
  framing_->Read([self = shared_from_this()](Result<std::string> message) {
    self->reading_ = false;
    if (self->ended_ || self->closing_) return;
    if (!message) return self->End(message.error());
    self->callbacks_.message(*std::move(message));
  });
}

void WebSocket::Send(std::string message) {
  if (closing_ || ended_) return;
  if (queued_bytes_ > kMaxQueuedBytes) {
    closing_ = true;
    return timer_.Set({}, [this] { End(Ended("the other end does not read")); });
  }
  queued_bytes_ += message.size();
  queue_.push_back(std::move(message));
  if (queue_.size() == 1) WriteNext();
}

void WebSocket::Close() {
  if (closing_ || ended_) return;
  closing_ = true;
  timer_.Set(heartbeat_, [this] { End(Ended("closed")); });
  if (queue_.empty()) WriteNext();
}

void WebSocket::WriteNext() {
  const auto self = shared_from_this();
  if (queue_.empty()) {
    if (closing_) framing_->Close([self](const Status&) { self->End(Ended("closed")); });
    return;
  }
  framing_->Write(queue_.front(), [self](const Status& status) {
    if (self->ended_) return;
    if (!status) return self->End(status.error());
    self->queued_bytes_ -= self->queue_.front().size();
    self->queue_.pop_front();
    self->WriteNext();
  });
}

void WebSocket::Beat() {
  if (reading_ && pinged_ && channel_->last_read() < *pinged_) {
    return End(Ended("the other end has gone silent"));
  }
  pinged_.reset();
  const BootTime now = BootNow();
  const Duration left = channel_->last_read() + heartbeat_ - now;
  // The last pong came just after the last beat. Pinging a little early saves a second wake-up.
  if (left > heartbeat_ / 8) return timer_.Set(left, [this] { Beat(); });
  timer_.Set(heartbeat_, [this] { Beat(); });
  pinged_ = now;
  if (std::exchange(pinging_, true)) return;
  framing_->Ping([self = shared_from_this()](const Status&) { self->pinging_ = false; });
}

void WebSocket::Abort() {
  ended_ = true;
  timer_.Cancel();
  channel_->Close();
}

void WebSocket::End(const Error& reason) {
  if (ended_) return;
  const auto self = shared_from_this();  // The callback may drop the last other reference.
  Abort();
  callbacks_.closed(reason);
}

}  // namespace sonde
