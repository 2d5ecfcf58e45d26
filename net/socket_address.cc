#include "net/socket_address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <cstring>

#include "base/text.h"

namespace sonde {
namespace {

// Also sees through the IPv6 form in which a dual-stack socket shows an IPv4 peer.
const void* Ipv4Of(const sockaddr_storage& storage) {
  if (storage.ss_family == AF_INET) return &reinterpret_cast<const sockaddr_in&>(storage).sin_addr;
  const in6_addr& address = reinterpret_cast<const sockaddr_in6&>(storage).sin6_addr;
  return IN6_IS_ADDR_V4MAPPED(&address) ? &address.s6_addr[12] : nullptr;
}

}  // namespace

bool SocketAddress::IsLoopback() const {
  if (const void* ipv4 = Ipv4Of(storage)) return *static_cast<const uint8_t*>(ipv4) == 127;
  return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6&>(storage).sin6_addr);
}

std::string SocketAddress::Host() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const void* ipv4 = Ipv4Of(storage);
  inet_ntop(ipv4 != nullptr ? AF_INET : AF_INET6,
            ipv4 != nullptr ? ipv4 : &reinterpret_cast<const sockaddr_in6&>(storage).sin6_addr,
            text.data(), text.size());
  return text.data();
}

uint16_t SocketAddress::Port() const {
  return ntohs(storage.ss_family == AF_INET
                   ? reinterpret_cast<const sockaddr_in&>(storage).sin_port
                   : reinterpret_cast<const sockaddr_in6&>(storage).sin6_port);
}

Result<std::vector<SocketAddress>> Resolve(const std::string& host, uint16_t port, HostForm form) {
  const addrinfo hints{
      .ai_flags = AI_NUMERICSERV | (form == HostForm::kNumeric ? AI_NUMERICHOST : 0),
      .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    return Fail(ErrorKind::kUnavailable, "cannot resolve {}: {}", Quote(host), gai_strerror(code));
  }
  std::vector<SocketAddress> addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    SocketAddress& address = addresses.emplace_back();
    address.size = entry->ai_addrlen;
    std::memcpy(&address.storage, entry->ai_addr, entry->ai_addrlen);
  }
  freeaddrinfo(found);
  return addresses;
}

}  // namespace sonde
