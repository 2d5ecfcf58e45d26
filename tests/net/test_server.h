// A server on a free loopback port, and a bare TCP socket to misbehave with.
#pragma once

#include <sys/socket.h>

#include <atomic>

#include "base/file.h"
#include "net/http_client.h"
#include "net/server.h"
#include "net/socket_address.h"
#include "tests/support/certificates.h"
#include "tests/support/test.h"

namespace sonde {

// Answers with the method, the target and the body.
inline Admission Echo(const HttpRequest&) {
  return AcceptRequest{[](const HttpRequest& request, const std::shared_ptr<Responder>& responder) {
    responder->Send({.body = request.method + " " + request.target + " " + request.body});
  }};
}

struct TestServer {
  void Start(std::function<Admission(const HttpRequest&)> admit = Echo) {
    options.admit = [this, admit = std::move(admit)](const HttpRequest& head) {
      ++heads;
      return admit(head);
    };
    server = Must(Server::Start(options));
    endpoint.url.port = server->port();
  }

  TestAuthority authority;
  ServerOptions options{.listen = "127.0.0.1:0",
                        .certificate_chain = authority.Sign() + authority.certificate(),
                        .private_key = authority.server_key(),
                        .workers = 3};
  Endpoint endpoint{.url = {.host = "127.0.0.1"}, .trust = {authority.pin()}, .token = "secret"};
  std::atomic<int> heads = 0;
  std::unique_ptr<Server> server;
};

class RawSocket {
 public:
  RawSocket() : fd_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {}
  explicit RawSocket(const Url& url) : RawSocket() { Connect(Address(url)); }

  static SocketAddress Address(const Url& url) {
    return Must(Resolve(url.host, url.port, HostForm::kNumeric)).front();
  }

  void Connect(const SocketAddress& address) {
    REQUIRE(connect(fd_.get(), address.get(), address.size) == 0);
  }

  bool Send(std::string_view bytes) {
    return send(fd_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
  }

  std::string ReadToEnd() { return Must(ReadAll(fd_.get())); }

  std::string Exchange(std::string_view bytes) {
    REQUIRE(Send(bytes));
    return ReadToEnd();
  }

 private:
  UniqueFd fd_;
};

// Completes TCP handshakes, and never says a word.
struct SilentServer {
  SilentServer() {
    SocketAddress address = RawSocket::Address(url);
    REQUIRE(bind(fd.get(), address.get(), address.size) == 0);
    REQUIRE(listen(fd.get(), 8) == 0);
    REQUIRE(getsockname(fd.get(), address.get(), &address.size) == 0);
    url.port = address.Port();
  }

  UniqueFd fd{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  Url url{.host = "127.0.0.1"};
};

}  // namespace sonde
