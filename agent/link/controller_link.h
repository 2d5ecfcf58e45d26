// Keeps an agent connected to its controller: enrols it, says hello, and reconnects. It belongs to
// its loop's thread.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "agent/link/backoff.h"
#include "agent/link/identity.h"
#include "net/event_loop.h"
#include "net/web_socket_client.h"
#include "schema/link_message.h"

namespace sonde {

struct LinkOptions {
  Url controller;
  std::optional<Token> join_token;
  std::string ca;  // As in Trust.
  std::optional<Proxy> proxy;
  Duration heartbeat = WebSocketOptions().heartbeat;
  // The agent has work without a controller, which a failure to enrol must not end.
  bool has_own_plans = false;
  std::string proxy_warning;  // Logged at the start, by when an embedded agent has its log.
};

// No method of the link calls one of these.
struct LinkCallbacks {
  std::function<link::Hello()> hello;  // But for the secret and the lineage.
  std::function<void()> connected;     // The controller has sent its Welcome.
  std::function<void(const link::Message&)> message;
  std::function<void()> disconnected;
  // Trying again cannot help, so the link has given up.
  std::function<void(const Error&)> failed;
};

class ControllerLink {
 public:
  // Starts to connect when the loop runs. `identity` is from LoadIdentity(identity_path).
  ControllerLink(EventLoop& loop, LinkOptions options, std::string identity_path, Identity identity,
                 LinkCallbacks callbacks);

  // Dropped unless connected.
  void Send(const link::Message& message);

  // Sends what is queued and ends the link for good. If it was connected, `disconnected` follows.
  void Close();

  bool connected() const { return connected_since_.has_value(); }

 private:
  void Connect();
  void OnOpen();
  std::vector<uint64_t> ExtendLineage(uint64_t epoch);
  void OnProblem(const link::Problem& problem);
  void OnMessage(const std::string& bytes);
  void OnWelcome(const link::Welcome& welcome);
  void OnClosed(const Error& error, int status);
  void Retry(const std::string& why);
  void OnRefused(const Error& error);
  void GiveUp(const Error& error);
  void Drop();

  EventLoop& loop_;
  LinkOptions options_;
  std::string identity_path_;
  Identity identity_;
  LinkCallbacks callbacks_;
  Timer timer_;
  Backoff backoff_;
  std::shared_ptr<WebSocketClient> client_;
  bool enrolling_;
  bool offered_;  // The controller may have seen the secret.
  bool ever_connected_ = false;
  bool closed_ = false;
  std::optional<BootTime> connected_since_;
  std::string last_complaint_;
};

}  // namespace sonde
