#include "tests/e2e/relay.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "net/socket_address.h"

namespace sonde {
namespace {

constexpr int kPollMilliseconds = 10;  // How soon a connection notices an order.
constexpr size_t kPieceBytes = 16384;

SocketAddress Loopback(uint16_t port) {
  return Resolve("127.0.0.1", port, HostForm::kNumeric)->front();
}

UniqueFd Listen(uint16_t& port) {
  UniqueFd fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  SocketAddress address = Loopback(0);
  if (bind(fd.get(), address.get(), address.size) != 0 || listen(fd.get(), 64) != 0 ||
      getsockname(fd.get(), address.get(), &address.size) != 0) {
    throw std::runtime_error("cannot listen on loopback");
  }
  port = address.Port();
  return fd;
}

// A peer that stops reading ends the connection, and so cannot hang the test.
void Prepare(const UniqueFd& fd) {
  const int on = 1;
  const timeval patience{.tv_sec = 60};
  setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(fd.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
}

bool Send(int fd, std::string_view bytes) {
  return send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

}  // namespace

uint16_t FreePort() {
  uint16_t port = 0;
  Listen(port);
  return port;
}

Relay::Relay(uint16_t server_port, std::optional<Tunnel> tunnel)
    : server_port_(server_port), tunnel_(std::move(tunnel)) {
  listener_ = Listen(port_);
  acceptor_ = std::thread([this] { Accept(); });
}

Relay::~Relay() {
  SetOffline(true);
  shutdown(listener_.get(), SHUT_RDWR);
  acceptor_.join();
  for (std::thread& server : servers_) server.join();
}

std::string Relay::url() const { return fmt::format("https://127.0.0.1:{}", port_); }

void Relay::Cut() {
  const std::lock_guard lock(mutex_);
  for (State& state : states_) state.cut = state.cut || !state.ended;
}

void Relay::GoSilent() {
  const std::lock_guard lock(mutex_);
  for (State& state : states_) state.silent = true;
}

void Relay::CutBeforeAnswer(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  for (State& state : states_) state.request_bytes = bytes;
}

void Relay::CutNextAfter(Direction direction, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  planned_cuts_.emplace_back(direction, bytes);
}

void Relay::SetOffline(bool offline) {
  {
    const std::lock_guard lock(mutex_);
    offline_ = offline;
  }
  if (offline) Cut();
}

void Relay::Throttle(int64_t bytes_per_second) {
  const std::lock_guard lock(mutex_);
  bytes_per_second_ = bytes_per_second;
}

std::vector<Relay::Connection> Relay::connections() const {
  const std::lock_guard lock(mutex_);
  return {states_.begin(), states_.end()};
}

int64_t Relay::Carried(Direction direction) const {
  int64_t bytes = 0;
  for (const Connection& connection : connections()) bytes += connection.carried[direction];
  return bytes;
}

int64_t Relay::cuts() const { return std::ranges::count(connections(), true, &Connection::cut); }

bool Relay::IsCut(const State& state) const {
  const std::lock_guard lock(mutex_);
  return state.cut;
}

void Relay::Accept() {
  while (true) {
    UniqueFd client(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!client && (errno == EINTR || errno == ECONNABORTED)) continue;
    if (!client) return;
    const std::lock_guard lock(mutex_);
    if (offline_) continue;
    State& state = states_.emplace_back();
    state.opened = BootNow();
    if (!planned_cuts_.empty()) {
      state.limit[planned_cuts_.front().first] = planned_cuts_.front().second;
      planned_cuts_.pop_front();
    }
    servers_.emplace_back([this, &state, client = std::move(client)] {
      Serve(client, state);
      const std::lock_guard ending(mutex_);
      state.ended = true;
    });
  }
}

bool Relay::OpenTunnel(int client, const State& state) const {
  std::string head;
  while (!head.ends_with("\r\n\r\n")) {
    pollfd waiting{.fd = client, .events = POLLIN};
    if (IsCut(state)) return false;
    if (poll(&waiting, 1, kPollMilliseconds) <= 0) continue;
    head += ' ';
    if (recv(client, &head.back(), 1, 0) != 1) return false;
  }
  std::string answer = "200 Connection established\r\n\r\n";
  if (!head.starts_with("CONNECT " + tunnel_->authority + " HTTP/1.1\r\n")) {
    answer = "403 Forbidden\r\n\r\n";
  } else if (head.find("\r\nProxy-Authorization: " + tunnel_->authorization + "\r\n") ==
             head.npos) {
    // Some proxies show the request in their error page.
    answer = "407 No\r\nProxy-Authenticate: Basic realm=\"test\"\r\n\r\n" + head;
  }
  return Send(client, "HTTP/1.1 ") && Send(client, answer) && answer.starts_with("200");
}

void Relay::Serve(const UniqueFd& client, State& state) {
  Prepare(client);
  if (tunnel_ && !OpenTunnel(client.get(), state)) return;
  const UniqueFd server(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const SocketAddress address = Loopback(server_port_);
  if (connect(server.get(), address.get(), address.size) != 0) return;
  Prepare(server);
  const std::array<int, 2> senders = {client.get(), server.get()};
  while (!IsCut(state)) {
    // Only this thread writes `hung_up`.
    std::array<pollfd, 2> waiting = {
        pollfd{.fd = state.hung_up[kUp] ? -1 : senders[kUp], .events = POLLIN},
        pollfd{.fd = state.hung_up[kDown] ? -1 : senders[kDown], .events = POLLIN}};
    if (poll(waiting.data(), waiting.size(), kPollMilliseconds) <= 0) continue;
    for (const Direction way : {kUp, kDown}) {
      if (waiting[way].revents != 0 && !Carry(senders[way], senders[1 - way], way, state)) return;
    }
  }
}

bool Relay::Carry(int from, int to, Direction direction, State& state) {
  std::array<char, kPieceBytes> piece;
  int64_t size = recv(from, piece.data(), piece.size(), 0);
  std::unique_lock lock(mutex_);
  if (size <= 0) {
    state.hung_up[direction] = BootNow();
    return state.silent && !state.hung_up[1 - direction];
  }
  if (state.silent) return true;
  if (direction == kUp && size >= state.request_bytes) state.answer_awaited = true;
  const bool lost_answer = direction == kDown && state.answer_awaited;
  const int64_t room = lost_answer ? 0 : state.limit[direction] - state.carried[direction];
  if (size >= room) state.cut = true;
  size = std::min(size, room);
  state.carried[direction] += size;
  const bool going_on = !state.cut;
  const int64_t rate = bytes_per_second_;
  lock.unlock();
  if (rate != 0) std::this_thread::sleep_for(std::chrono::microseconds(size * 1'000'000 / rate));
  return Send(to, {piece.data(), static_cast<size_t>(size)}) && going_on;
}

}  // namespace sonde
