// An open WebSocket at either end: its queue of messages to send, and its heartbeat. It belongs to
// its loop's thread. No method calls a callback.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "net/channel.h"
#include "net/web_socket_framing.h"

namespace sonde {

class WebSocket : public std::enable_shared_from_this<WebSocket> {
 public:
  struct Callbacks {
    std::function<void(std::string)> message;  // Once for each call of Read.
    std::function<void(const Error&)> closed;  // Once, last.
  };

  // `framing` has shaken hands. A peer that is silent for `heartbeat` is pinged, and after as long
  // again is dropped.
  static std::shared_ptr<WebSocket> Start(std::shared_ptr<Channel> channel,
                                          std::shared_ptr<WebSocketFraming> framing,
                                          Duration heartbeat, Callbacks callbacks);

  // Asks for one more message. Until then the peer has to wait, which is the back-pressure.
  void Read();
  void Send(std::string message);

  // Of the message that is being read.
  size_t partial_bytes() const { return framing_->partial_bytes(); }

  // Sends what is queued, and says goodbye.
  void Close();

  // Closes now. No callback is called afterwards.
  void Abort();

 private:
  WebSocket(std::shared_ptr<Channel> channel, std::shared_ptr<WebSocketFraming> framing,
            Duration heartbeat, Callbacks callbacks);

  void WriteNext();
  void Beat();
  void End(const Error& reason);

  std::shared_ptr<Channel> channel_;
  std::shared_ptr<WebSocketFraming> framing_;
  Duration heartbeat_;
  Callbacks callbacks_;
  Timer timer_;
  std::deque<std::string> queue_;  // The front is being written.
  size_t queued_bytes_ = 0;
  std::optional<BootTime> pinged_;
  bool reading_ = false;
  bool pinging_ = false;
  bool closing_ = false;
  bool ended_ = false;
};

}  // namespace sonde
