// All of the controller's lasting state. Any thread may call a Store. Each call is atomic, and
// durable when it returns. Errors are kFailure or kUnavailable, so none is taken for a caller's
// mistake; what is not there is an empty optional.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "controller/store/records.h"

namespace sonde {

// Gives a run's next progress. It runs inside a transaction, so it must not call the store, and it
// may run more than once.
using RunChange = std::function<Result<RunProgress>(const SessionRecord&, const RunRecord&)>;

class Store {
 public:
  virtual ~Store() = default;

  // Stores `value` unless `name` has one already, and returns what it has now.
  virtual Result<std::string> SetOnce(std::string_view name, std::string_view value) = 0;

  // False, and nothing changes, if its id is taken.
  virtual Result<bool> AddToken(const TokenRecord& token) = 0;
  virtual Result<bool> HasToken(std::string_view id) = 0;
  virtual Result<std::optional<TokenRecord>> FindToken(std::string_view secret_hash) = 0;

  // Marks the agent with that secret online, first enrolling it if it is new and brings a join
  // token. Returns its id.
  virtual Result<std::optional<std::string>> ConnectAgent(const Arrival& arrival) = 0;
  // Does nothing if a later connection has replaced `connection`.
  virtual Status DisconnectAgent(std::string_view id, std::string_view connection,
                                 WallTime now) = 0;
  // For when the controller starts: the connections that it left open are gone.
  virtual Status DisconnectAbandonedAgents(WallTime now) = 0;
  virtual Result<bool> IsAgentSecret(std::string_view secret_hash) = 0;
  virtual Result<std::optional<AgentRecord>> FindAgent(std::string_view id) = 0;
  // Forgets the embedded agents that have been offline since `before`. Of one that has runs, enough
  // is kept for its results to stand and its late windows to land.
  virtual Status PurgeEmbeddedAgents(WallTime before) = 0;
  // Oldest first, from the one after `position`. Embedded agents that are gone are left out.
  virtual Result<std::vector<AgentRecord>> ListAgents(int64_t position, int64_t limit) = 0;
  // When that boot's clock read zero, if the agent connected during it.
  virtual Result<std::optional<WallTime>> FindBoot(std::string_view agent_id,
                                                   std::string_view boot_id) = 0;

  // False, and nothing changes, if its creator has used its idempotency key.
  virtual Result<bool> AddSession(const Session& session) = 0;
  virtual Result<std::optional<Session>> FindSession(std::string_view id) = 0;
  virtual Result<std::optional<Session>> FindSessionByKey(std::string_view created_by,
                                                          std::string_view key) = 0;
  // Newest first, from the one before `position`.
  virtual Result<std::vector<Session>> ListSessions(int64_t position, int64_t limit) = 0;
  // Does nothing to a session whose runs have all ended.
  virtual Status CancelSession(std::string_view id) = 0;

  virtual Result<std::optional<SessionRun>> FindRun(std::string_view session_id,
                                                    std::string_view agent_id) = 0;
  // Oldest first.
  virtual Result<std::vector<SessionRun>> ListUnfinishedRuns(std::string_view agent_id) = 0;
  virtual Result<std::vector<SessionRun>> ListRunsUnderWay() = 0;
  // Does nothing if there is no such run.
  virtual Status ChangeRun(std::string_view session_id, std::string_view agent_id,
                           const RunChange& change) = 0;

  // Stores the window and changes its run, or does neither if its id is there already.
  virtual Status CommitWindow(const WindowRecord& window, std::string_view profile,
                              const RunChange& change) = 0;
  virtual Result<bool> HasWindow(const WindowId& id) = 0;
  // Earliest first.
  virtual Result<std::vector<WindowRecord>> ListWindows(std::string_view session_id,
                                                        std::string_view agent_id) = 0;
  virtual Result<std::optional<std::string>> ReadWindow(const WindowId& id) = 0;
};

}  // namespace sonde
