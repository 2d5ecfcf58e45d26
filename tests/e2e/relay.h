// A TCP relay on loopback that misbehaves on request, and can also act as a CONNECT proxy. It
// works on threads of its own, and any thread may call it. Failures throw, which fails the test.
#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "base/unique_fd.h"

namespace sonde {

// A loopback port that was free a moment ago, for a server that cannot choose its own.
uint16_t FreePort();

class Relay {
 public:
  enum Direction { kUp, kDown };  // From the client, and to it.

  struct Tunnel {
    std::string authority;      // The one HOST:PORT that may be asked for.
    std::string authorization;  // The Proxy-Authorization that is needed.
  };

  struct Connection {
    BootTime opened;
    int64_t carried[2] = {};             // Bytes, by direction.
    std::optional<BootTime> hung_up[2];  // When the sender in that direction closed.
    bool cut = false;
  };

  explicit Relay(uint16_t server_port, std::optional<Tunnel> tunnel = {});
  ~Relay();

  uint16_t port() const { return port_; }
  std::string url() const;  // https://127.0.0.1:PORT

  // These three act on the connections that are open now.
  void Cut();
  // Swallows everything, also that an end has closed.
  void GoSilent();
  // Passes the next request of at least `bytes`, and cuts in place of the server's answer.
  void CutBeforeAnswer(int64_t bytes);

  // The next connection that has no such order yet is cut after exactly `bytes`.
  void CutNextAfter(Direction direction, int64_t bytes);

  // While offline, every connection is cut at once.
  void SetOffline(bool offline);

  // For each connection and direction. Zero lifts it.
  void Throttle(int64_t bytes_per_second);

  std::vector<Connection> connections() const;
  int64_t Carried(Direction direction) const;
  int64_t cuts() const;

 private:
  struct State : Connection {
    int64_t limit[2] = {INT64_MAX, INT64_MAX};
    bool ended = false;
    bool silent = false;
    int64_t request_bytes = INT64_MAX;
    bool answer_awaited = false;
  };

  void Accept();
  void Serve(const UniqueFd& client, State& state);
  bool OpenTunnel(int client, const State& state) const;
  // Moves one piece. False once the connection has to end.
  bool Carry(int from, int to, Direction direction, State& state);
  bool IsCut(const State& state) const;

  const uint16_t server_port_;
  const std::optional<Tunnel> tunnel_;
  UniqueFd listener_;
  uint16_t port_ = 0;

  mutable std::mutex mutex_;
  std::deque<State> states_;
  std::deque<std::pair<Direction, int64_t>> planned_cuts_;
  bool offline_ = false;
  int64_t bytes_per_second_ = 0;

  std::vector<std::thread> servers_;  // Only the accepting thread adds to it.
  std::thread acceptor_;
};

}  // namespace sonde
