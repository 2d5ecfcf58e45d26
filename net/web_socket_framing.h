// The WebSocket handshake and frames over a channel: the thinnest wrapper of Beast's stream.
//
// It belongs to its loop's thread. One call of each kind may be pending at once. Each callback is
// called exactly once, and must keep this object alive until then.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/result.h"
#include "net/channel.h"
#include "net/http.h"

namespace sonde {

class WebSocketFraming {
 public:
  static std::unique_ptr<WebSocketFraming> Create(std::shared_ptr<Channel> channel,
                                                  size_t max_message);
  virtual ~WebSocketFraming() = default;

  // As a server, answers a request that has been read.
  virtual void Accept(const HttpRequest& request, Channel::Done done) = 0;

  // As a client. Gives the status of the response: 101 if the server upgraded.
  virtual void Request(const std::string& host, const HttpRequest& request,
                       std::function<void(const Result<int>&)> done) = 0;
  // Of the response that Request got.
  virtual const HttpFields& response_headers() const = 0;

  // One whole message. Pings are answered while this is pending.
  virtual void Read(std::function<void(Result<std::string>)> done) = 0;
  virtual size_t partial_bytes() const = 0;  // What has come of it so far.

  // `message` must last until `done`.
  virtual void Write(std::string_view message, Channel::Done done) = 0;
  virtual void Ping(Channel::Done done) = 0;
  virtual void Close(Channel::Done done) = 0;
};

}  // namespace sonde
