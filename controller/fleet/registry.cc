#include "controller/fleet/registry.h"

#include "base/log.h"
#include "base/text.h"

namespace sonde {

Result<std::string> Registry::Connect(const Arrival& arrival,
                                      std::shared_ptr<Connection> connection) {
  const std::lock_guard arrival_lock(arrival_mutex_);
  SONDE_ASSIGN(const auto id, store_.fleet().ConnectAgent(arrival));
  if (!id) return Fail(ErrorKind::kDenied, "this agent is not enrolled");
  // Before others can find the connection, so that nothing is sent ahead of it.
  connection->Send(link::Welcome{.agent_id = *id});

  std::unique_lock lock(mutex_);
  const auto replaced = std::exchange(connections_[*id], std::move(connection));
  lock.unlock();
  if (replaced) {
    constexpr std::string_view kAdvice =
        "a new connection replaces one that was still open; if this repeats, two agents share a "
        "copy of one data folder";
    Log(LogLevel::kWarning, "agent {} ({}): {}", Quote(arrival.facts.name), *id, kAdvice);
    replaced->Send(link::Problem{.message = std::string(kAdvice)});
    replaced->Close();
  }
  return *id;
}

Status Registry::Disconnect(const std::string& agent_id, const Connection& connection,
                            WallTime now) {
  {
    const std::lock_guard lock(mutex_);
    const auto found = connections_.find(agent_id);
    if (found != connections_.end() && found->second.get() == &connection) {
      connections_.erase(found);
    }
  }
  return store_.fleet().DisconnectAgent(agent_id, connection.id(), now);
}

std::shared_ptr<Connection> Registry::Find(const std::string& agent_id) const {
  const std::lock_guard lock(mutex_);
  const auto found = connections_.find(agent_id);
  return found == connections_.end() ? nullptr : found->second;
}

}  // namespace sonde
