// Starts and cancels sessions, and keeps agents and the store in step. Any thread may call it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "controller/fleet/registry.h"
#include "controller/store/session_store.h"

namespace sonde {

class Sessions {
 public:
  Sessions(Store& store, Registry& registry) : store_(store), registry_(registry) {}

  // With a `key` that `token_id` has used for the same request, gives that session again.
  Result<Session> Start(const SessionRequest& request, const std::string& token_id,
                        const std::optional<std::string>& key, WallTime now);

  Result<Session> Find(std::string_view id);

  // Harmless when repeated, or when the session has ended.
  Result<Session> Cancel(std::string_view id, WallTime now);

  Status OnReport(const std::string& agent_id, const link::RunReport& report, WallTime now);

  // Ends the runs that have waited long enough for their agents, and purges embedded agents that
  // are long gone.
  Status PassTime(WallTime now);

  // Sends the agent its runs, if it is connected here.
  void Tell(const std::string& agent_id);

 private:
  Result<std::vector<AgentRecord>> ChooseAgents(const SessionRequest& request);
  Status PassTime(const SessionRecord& session, const RunRecord& run, WallTime now);

  Store& store_;
  Registry& registry_;
};

}  // namespace sonde
