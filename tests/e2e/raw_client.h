// A plain connection to a fleet's controller, for bytes that no proper client would send.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <stdexcept>
#include <string>

#include "base/result.h"
#include "base/unique_fd.h"
#include "tests/e2e/fleet.h"
#include "tests/support/wait.h"

namespace sonde {

class RawClient {
 public:
  RawClient(const Fleet& fleet, std::string_view first)
      : fd_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const sockaddr_in address{AF_INET, htons(fleet.port()), {htonl(INADDR_LOOPBACK)}};
    if (connect(fd_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      throw std::runtime_error("cannot connect to the controller");
    }
    Send(first);
  }

  // The controller may have closed by now, which is no error.
  void Send(std::string_view bytes) const {
    send(fd_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  // Takes what has arrived, without waiting.
  bool Closed() {
    std::array<char, 4096> buffer{};
    ssize_t size = 0;
    while ((size = recv(fd_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT)) > 0) {
      received_.append(buffer.data(), size);
    }
    return size == 0 || errno != EAGAIN;
  }

  // All that has arrived, once that holds `text` or the controller has closed.
  const std::string& Await(std::string_view text) {
    (void)WaitUntil([&] { return Closed() || received_.find(text) != std::string::npos; });
    return received_;
  }

 private:
  UniqueFd fd_;
  std::string received_;
};

// The head of a request, with `more` lines of headers.
inline std::string RequestHead(std::string_view line, std::string_view token,
                               std::string_view more = "") {
  return fmt::format("{} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {}\r\n{}\r\n", line, token,
                     more);
}

inline std::string LinkHead(const Fleet& fleet, const std::string& more = "") {
  return RequestHead("GET /api/v1/link", fleet.join_token(),
                     "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
                     "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n" +
                         more);
}

inline std::string MetricsOf(const Fleet& fleet) {
  return RawClient(fleet, RequestHead("GET /metrics", fleet.admin_token(), "Connection: close\r\n"))
      .Await("\n\n");
}

}  // namespace sonde
