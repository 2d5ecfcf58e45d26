// A WebSocket client whose calls wait. Link `sonde_net`.
#pragma once

#include <deque>
#include <optional>
#include <stdexcept>
#include <string>

#include "net/web_socket_client.h"

namespace sonde {

class BlockingWebSocket {
 public:
  // Returns once it is open or has failed.
  BlockingWebSocket(const Endpoint& endpoint, const WebSocketOptions& options)
      : loop_(*EventLoop::Create()) {
    const auto open = [this] {
      opened_ = true;
      loop_->Stop();
    };
    const auto message = [this](std::string bytes) {
      received_.push_back(std::move(bytes));
      loop_->Stop();
    };
    const auto closed = [this](const Error& error, int status) {
      error_ = error;
      status_ = status;
      loop_->Stop();
    };
    client_ = WebSocketClient::Connect(*loop_, endpoint, options, {open, message, closed});
    Await();
  }

  bool opened() const { return opened_; }
  const Error& error() const { return error_.value(); }
  int status() const { return status_; }

  // What is long leaves during the next Receive.
  void Send(std::string message) { client_->Send(std::move(message)); }

  // Empty once the connection has ended.
  std::optional<std::string> Receive() {
    while (received_.empty() && !error_) Await();
    if (received_.empty()) return std::nullopt;
    std::string message = std::move(received_.front());
    received_.pop_front();
    return message;
  }

  EventLoop& loop() { return *loop_; }

 private:
  void Await() {
    Timer limit(*loop_);
    limit.Set(std::chrono::minutes(2), [] { throw std::runtime_error("the WebSocket is silent"); });
    loop_->Run();
  }

  std::unique_ptr<EventLoop> loop_;
  std::shared_ptr<WebSocketClient> client_;
  bool opened_ = false;
  std::deque<std::string> received_;
  std::optional<Error> error_;
  int status_ = 0;
};

}  // namespace sonde
