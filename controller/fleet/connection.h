// The sending side of one agent's link. Any thread may call it, even after the link has ended.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "net/server.h"
#include "schema/link_message.h"

namespace sonde {

class Connection {
 public:
  using ProcessesCallback = std::function<void(Result<link::ProcessList>)>;

  explicit Connection(std::shared_ptr<WebSocketPeer> peer);

  // Unique among all connections.
  const std::string& id() const { return id_; }

  void Send(const link::Message& message) { peer_->Send(link::Encode(message)); }

  // Reads and sends in one step, so that an older list can never overtake a newer one.
  Status SendWanted(const std::function<Result<link::Wanted>()>& read);

  // Calls `callback` at most once: never, if the agent stays connected and silent.
  void AskForProcesses(ProcessesCallback callback);
  void OnProcessList(link::ProcessList list);

  // Ends the link, and fails the questions that are open.
  void Close();

 private:
  const std::shared_ptr<WebSocketPeer> peer_;
  const std::string id_;
  std::mutex wanted_mutex_;

  std::mutex questions_mutex_;
  std::map<uint64_t, ProcessesCallback> questions_;
  uint64_t last_question_ = 0;
};

}  // namespace sonde
