// One WebSocket connection to a server. It belongs to its loop's thread, which it never blocks, and
// needs no other but briefly to resolve a name. Destroying it, at any moment and also from one of
// its callbacks, ends the connection, and no callback follows.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/duration.h"
#include "base/result.h"
#include "net/endpoint.h"
#include "net/event_loop.h"

namespace sonde {

struct WebSocketOptions {
  std::string path;  // Without the URL's prefix.
  size_t max_message = size_t{1} << 20;
  Duration connect_timeout = std::chrono::seconds(30);  // To connect, and again to upgrade.
  // A server that is silent for this long is pinged, and after as long again is dropped.
  Duration heartbeat = std::chrono::seconds(30);
};

struct WebSocketCallbacks {
  std::function<void()> open;
  std::function<void(std::string)> message;
  // Once, last, also if it never opened. The error is one of net/endpoint.h, and `status` is that
  // of the response that refused the upgrade, or 0.
  std::function<void(const Error&, int status)> closed;
};

class WebSocketClient {
 public:
  // Returns at once.
  static std::shared_ptr<WebSocketClient> Connect(EventLoop& loop, const Endpoint& endpoint,
                                                  WebSocketOptions options,
                                                  WebSocketCallbacks callbacks);
  virtual ~WebSocketClient() = default;

  // Queues a binary message. Does nothing unless the connection is open.
  virtual void Send(std::string message) = 0;

  // Sends what is queued and says goodbye; `closed` follows. Does nothing unless it is open.
  virtual void Close() = 0;

  // The Retry-After of a response that refused the upgrade, or zero. One that gives a date counts
  // for nothing, since this host's clock may be wrong.
  virtual Duration retry_after() const = 0;
};

}  // namespace sonde
