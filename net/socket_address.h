// IPv4 and IPv6 addresses with a port.
#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"

namespace sonde {

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }

  bool IsLoopback() const;
  std::string Host() const;
  uint16_t Port() const;
};

enum class HostForm { kNumeric, kAny };

// Never empty. With kAny it may block for as long as the name servers take.
Result<std::vector<SocketAddress>> Resolve(const std::string& host, uint16_t port, HostForm form);

}  // namespace sonde
