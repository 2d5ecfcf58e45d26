// Reaches an endpoint: resolves its name, connects, maybe through a proxy, and establishes trust.
// It belongs to its loop's thread, which it never blocks.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "net/channel.h"
#include "net/endpoint.h"
#include "net/http.h"
#include "net/socket_address.h"

namespace sonde {

class Dial : public std::enable_shared_from_this<Dial> {
 public:
  using Done = std::function<void(const Result<std::shared_ptr<Channel>>&)>;

  // Calls `done` later, unless the result is dropped first. Errors are those of net/endpoint.h.
  static std::shared_ptr<Dial> Start(EventLoop& loop, Endpoint endpoint, Duration timeout,
                                     Done done);
  ~Dial();

 private:
  Dial(EventLoop& loop, Endpoint endpoint, Duration timeout, Done done);

  void LookUp();
  void OnAddresses(const Result<std::vector<SocketAddress>>& addresses);
  void TryNextAddress();
  Status Connect(const SocketAddress& address);
  void OnConnection(const Status& status);
  void ReadTunnelAnswer(const Status& status);
  void OnTunnelAnswer(const Result<size_t>& size);
  void StartTls();
  void Finish(const Status& status);

  // A callback that does nothing once this dial, or its current channel, has been dropped.
  Channel::Done Then(void (Dial::*step)(const Status&));

  EventLoop& loop_;
  Endpoint endpoint_;
  Duration timeout_;
  Done done_;
  Timer deadline_;
  Timer address_deadline_;
  std::vector<SocketAddress> addresses_;
  size_t tried_ = 0;
  std::shared_ptr<Channel> channel_;
  std::string tunnel_answer_;
  std::shared_ptr<std::string> piece_;  // A read that is pending may outlive this dial.
};

// `request` with the endpoint's path prefix, and the headers that name the host and both ends.
HttpRequest AddressedTo(const Endpoint& endpoint, HttpRequest request);

}  // namespace sonde
