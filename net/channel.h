// A connected socket, plain or under TLS. It belongs to its loop's thread.
//
// One read and one write may be pending at once. Each callback is called exactly once, and never
// from within the call that took it. It must keep the channel alive until then.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/clock.h"
#include "base/result.h"
#include "net/event_loop.h"

struct ssl_st;

namespace sonde {

class Channel : public std::enable_shared_from_this<Channel> {
 public:
  using Done = std::function<void(const Status&)>;
  using ReadDone = std::function<void(const Result<size_t>&)>;

  static Result<std::shared_ptr<Channel>> Adopt(EventLoop& loop, UniqueFd socket);
  ~Channel();

  // Waits until the socket has connected.
  void AwaitConnection(Done done);

  // Waits for the first byte and tells whether it starts a TLS handshake.
  void DetectTls(std::function<void(bool)> done);

  // Takes over `tls`, and shakes hands. A certificate that is not trusted gives kConflict.
  void StartTls(ssl_st* tls, Done done);

  // Reads at least a byte, or gives 0 at the end of the stream.
  void Read(std::span<char> buffer, ReadDone done);

  // Makes `bytes` the next to be read.
  void Unread(std::string bytes) { unread_ = std::move(bytes); }

  // Writes all of `bytes`.
  void Write(std::string bytes, Done done);

  // Closes once the peer has, or after a moment. Closing with unread input would reset the
  // connection, and the peer might never see what was last written.
  void Linger(Task done);

  // Pending calls fail.
  void Close();

  EventLoop& loop() { return loop_; }
  bool tls() const { return tls_ != nullptr; }
  BootTime last_read() const { return last_read_; }

 private:
  // One try of a call that does not block.
  struct Attempt {
    Result<size_t> size = size_t{0};
    std::optional<WatchedFd::Event> wait;
  };

  Channel(EventLoop& loop, std::unique_ptr<WatchedFd> socket);

  // Calls `attempt` until it no longer has to wait.
  void Repeat(std::function<Attempt()> attempt, ReadDone done);
  Attempt TryRead(std::span<char> buffer);
  Attempt TryWrite(std::string_view bytes);
  Attempt TlsFailure(int returned) const;
  void Drain(Task done);

  EventLoop& loop_;
  std::unique_ptr<WatchedFd> socket_;
  Timer linger_;
  ssl_st* tls_ = nullptr;
  std::string unread_;
  BootTime last_read_;
};

}  // namespace sonde
