#include "net/channel.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "net/tls.h"

namespace sonde {
namespace {

using Event = WatchedFd::Event;

constexpr Duration kLinger = std::chrono::seconds(5);
constexpr char kTlsHandshakeRecord = 0x16;

Error SocketError(int code) {
  return {ErrorKind::kUnavailable, std::generic_category().message(code)};
}

Error ClosedError() { return {ErrorKind::kUnavailable, "the connection is closed"}; }

bool MustWait() { return errno == EAGAIN || errno == EINTR; }

int SendWithoutSignal(BIO* sink, const char* bytes, int size) {
  BIO_clear_retry_flags(sink);
  const ssize_t sent = send(static_cast<int>(BIO_get_fd(sink, nullptr)), bytes, size, MSG_NOSIGNAL);
  if (sent < 0 && MustWait()) BIO_set_retry_write(sink);
  return static_cast<int>(sent);
}

// OpenSSL's own socket raises SIGPIPE, and a library may not change how its host handles that.
const BIO_METHOD* QuietSocket() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* quiet = BIO_meth_new(BIO_TYPE_SOCKET, "quiet socket");
    BIO_meth_set_create(quiet, BIO_meth_get_create(BIO_s_socket()));
    BIO_meth_set_destroy(quiet, BIO_meth_get_destroy(BIO_s_socket()));
    BIO_meth_set_ctrl(quiet, BIO_meth_get_ctrl(BIO_s_socket()));
    BIO_meth_set_read(quiet, BIO_meth_get_read(BIO_s_socket()));
    BIO_meth_set_write(quiet, SendWithoutSignal);
    return quiet;
  }();
  return method;
}

Channel::ReadDone WithoutSize(Channel::Done done) {
  return [done = std::move(done)](const Result<size_t>& size) {
    done(size ? Status() : Status(size.error()));
  };
}

}  // namespace

Channel::Channel(EventLoop& loop, std::unique_ptr<WatchedFd> socket)
    : loop_(loop), socket_(std::move(socket)), linger_(loop), last_read_(BootNow()) {}

Channel::~Channel() { SSL_free(tls_); }

Result<std::shared_ptr<Channel>> Channel::Adopt(EventLoop& loop, UniqueFd socket) {
  const int on = 1;
  setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  SONDE_ASSIGN(auto watched, WatchedFd::Create(loop, std::move(socket)));
  return std::shared_ptr<Channel>(new Channel(loop, std::move(watched)));
}

void Channel::Repeat(std::function<Attempt()> attempt, ReadDone done) {
  Attempt outcome = socket_->get() < 0 ? Attempt{ClosedError()} : attempt();
  if (!outcome.wait) {
    return loop_.Post([done = std::move(done), size = std::move(outcome.size)] { done(size); });
  }
  socket_->Wait(*outcome.wait, [self = shared_from_this(), attempt = std::move(attempt),
                                done = std::move(done)]() mutable {
    self->Repeat(std::move(attempt), std::move(done));
  });
}

void Channel::AwaitConnection(Done done) {
  const auto attempt = [this]() -> Attempt {
    pollfd state{.fd = socket_->get(), .events = POLLOUT};
    if (poll(&state, 1, 0) <= 0) return {.wait = Event::kWritable};
    int code = 0;
    socklen_t size = sizeof code;
    if (getsockopt(socket_->get(), SOL_SOCKET, SO_ERROR, &code, &size) != 0) code = errno;
    return code == 0 ? Attempt{} : Attempt{SocketError(code)};
  };
  Repeat(attempt, WithoutSize(std::move(done)));
}

void Channel::DetectTls(std::function<void(bool)> done) {
  const auto attempt = [this]() -> Attempt {
    char first = 0;
    if (recv(socket_->get(), &first, 1, MSG_PEEK) < 0 && MustWait()) {
      return {.wait = Event::kReadable};
    }
    return {size_t{first == kTlsHandshakeRecord}};
  };
  Repeat(attempt, [done = std::move(done)](const Result<size_t>& tls) { done(tls && *tls != 0); });
}

void Channel::StartTls(SSL* tls, Done done) {
  tls_ = tls;
  if (BIO* socket = BIO_new(QuietSocket())) {
    BIO_set_fd(socket, socket_->get(), BIO_NOCLOSE);
    SSL_set_bio(tls_, socket, socket);
  }
  const auto attempt = [this]() -> Attempt {
    ERR_clear_error();
    const int returned = SSL_do_handshake(tls_);
    return returned == 1 ? Attempt{} : TlsFailure(returned);
  };
  Repeat(attempt, WithoutSize(std::move(done)));
}

Channel::Attempt Channel::TlsFailure(int returned) const {
  const int code = errno;
  const int failure = SSL_get_error(tls_, returned);
  if (failure == SSL_ERROR_WANT_READ) return {.wait = Event::kReadable};
  if (failure == SSL_ERROR_WANT_WRITE) return {.wait = Event::kWritable};
  if (failure == SSL_ERROR_SYSCALL && code != 0) return {SocketError(code)};
  if (failure == SSL_ERROR_SSL &&
      ERR_GET_REASON(ERR_peek_error()) != SSL_R_UNEXPECTED_EOF_WHILE_READING) {
    return {TlsError(tls_)};
  }
  ERR_clear_error();
  return {Error{ErrorKind::kUnavailable, "the other end closed the connection"}};
}

Channel::Attempt Channel::TryRead(std::span<char> buffer) {
  if (buffer.empty() || !unread_.empty()) {
    const size_t size = unread_.copy(buffer.data(), buffer.size());
    unread_ = unread_.substr(size);
    return {size};
  }
  size_t size = 0;
  if (tls_ != nullptr) {
    ERR_clear_error();
    if (SSL_read_ex(tls_, buffer.data(), buffer.size(), &size) != 1) {
      return SSL_get_error(tls_, 0) == SSL_ERROR_ZERO_RETURN ? Attempt{} : TlsFailure(0);
    }
  } else {
    const ssize_t received = recv(socket_->get(), buffer.data(), buffer.size(), 0);
    if (received < 0 && MustWait()) return {.wait = Event::kReadable};
    if (received < 0) return {SocketError(errno)};
    size = received;
  }
  last_read_ = BootNow();
  return {size};
}

Channel::Attempt Channel::TryWrite(std::string_view bytes) {
  if (tls_ != nullptr) {
    size_t size = 0;
    ERR_clear_error();
    if (SSL_write_ex(tls_, bytes.data(), bytes.size(), &size) != 1) return TlsFailure(0);
    return {size};
  }
  const ssize_t sent = send(socket_->get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (sent >= 0) return {static_cast<size_t>(sent)};
  return MustWait() ? Attempt{.wait = Event::kWritable} : Attempt{SocketError(errno)};
}

void Channel::Read(std::span<char> buffer, ReadDone done) {
  Repeat([this, buffer] { return TryRead(buffer); }, std::move(done));
}

void Channel::Write(std::string bytes, Done done) {
  // OpenSSL wants the same address when a write is tried again.
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  const auto attempt = [this, owner, rest = std::string_view(*owner)]() mutable -> Attempt {
    while (!rest.empty()) {
      Attempt outcome = TryWrite(rest);
      if (outcome.wait || !outcome.size) return outcome;
      rest.remove_prefix(*outcome.size);
    }
    return {};
  };
  Repeat(attempt, WithoutSize(std::move(done)));
}

void Channel::Linger(Task done) {
  if (socket_->get() >= 0) {
    if (tls_ != nullptr && SSL_shutdown(tls_) < 0) ERR_clear_error();
    shutdown(socket_->get(), SHUT_WR);
    linger_.Set(kLinger, [this] { Close(); });
  }
  Drain(std::move(done));
}

void Channel::Drain(Task done) {
  const auto attempt = [this]() -> Attempt {
    std::array<char, 16384> ignored;
    const ssize_t size = recv(socket_->get(), ignored.data(), ignored.size(), 0);
    if (size < 0 && MustWait()) return {.wait = Event::kReadable};
    return {size_t{size > 0}};
  };
  Repeat(attempt, [self = shared_from_this(), done = std::move(done)](const Result<size_t>& more) {
    if (more && *more != 0) return self->Drain(done);
    self->Close();
    done();
  });
}

void Channel::Close() {
  linger_.Cancel();
  socket_->Close();
}

}  // namespace sonde
