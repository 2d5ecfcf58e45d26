// The part of the Store that holds agents and their boots.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "controller/store/store.h"
#include "schema/link_message.h"

namespace sonde {

using AgentLabels = std::map<std::string, std::string>;

// What an agent says of itself on each connection.
struct AgentFacts {
  std::string name;
  AgentLabels labels;
  std::string release;
  std::string hostname;
  std::string kernel;
  std::string architecture;
  std::vector<std::string> samplers;
  std::vector<std::string> notices;
  bool embedded = false;  // Inside a program, and so ephemeral.
  bool leftover = false;  // Its process has ended, and another connects to upload what it left.
  bool durable = true;
  std::string boot_id;
  std::string process;  // Names an embedded agent's process.
  std::vector<std::string> features;
  std::optional<Duration> skew;  // How far its clock was ahead of ours, if it told the time.

  bool Has(std::string_view feature) const {
    return std::ranges::find(features, feature) != features.end();
  }

  bool operator==(const AgentFacts&) const = default;
};

struct Presence {
  bool online = false;
  WallTime since;  // When it last connected or disconnected.

  bool operator==(const Presence&) const = default;
};

// Which copy of an agent's data folder has its identity.
struct Lineage {
  std::vector<uint64_t> epochs;      // As in that copy's latest Hello.
  std::vector<uint64_t> superseded;  // The last known epoch of each other copy.

  bool operator==(const Lineage&) const = default;
};

struct AgentRecord {
  int64_t position = 0;  // Given by the store; rises with each enrolment.
  std::string id;
  AgentFacts facts;
  WallTime enrolled;
  Presence presence;
  std::optional<link::AgentStatus> status;  // The latest. Its notices are among the facts.
  Lineage lineage;
  std::optional<WallTime> copy_seen;  // When another copy of it was last turned away.
  std::optional<WallTime> revoked;
};

// An agent's arrival on one connection.
struct Arrival {
  std::string secret_hash;
  // Only when it comes with a join token: that token's id, and the id for the agent if it is new.
  std::string join_token_id;
  std::string new_id;
  std::string connection;  // Unique.
  AgentFacts facts;
  std::string boot_id;
  WallTime booted;  // When its boot clock read zero.
  WallTime now;
  Lineage lineage;
};

// Where a boot that never connected is taken to lie on our clock.
struct BootGuess {
  WallTime booted;
  Duration anchor{0};  // The time since boot that the first guess went by.
};

class FleetStore {
 public:
  virtual ~FleetStore() = default;

  // Marks the agent with that secret online, first enrolling it if it is new and brings a join
  // token. Returns its id.
  virtual Result<std::optional<std::string>> ConnectAgent(const Arrival& arrival) = 0;
  // Does nothing if a later connection has replaced `connection`.
  virtual Status DisconnectAgent(std::string_view id, std::string_view connection,
                                 WallTime now) = 0;
  // For when the controller starts: the connections that it left open are gone.
  virtual Status DisconnectAbandonedAgents(WallTime now) = 0;
  virtual Result<std::optional<AgentRecord>> FindAgent(std::string_view id) = 0;
  // Also finds one that is purged or removed.
  virtual Result<std::optional<AgentRecord>> FindAgentBySecret(std::string_view secret_hash) = 0;
  // Enrols an agent that is not connected. One that is listed already stays as it is.
  virtual Status EnrolAbsentAgent(const Arrival& arrival) = 0;
  virtual Status SetAgentStatus(std::string_view id, const link::AgentStatus& status) = 0;
  // Records that another copy of the agent was turned away.
  virtual Status NoteCopy(std::string_view id, const Lineage& lineage, WallTime now) = 0;
  // Revokes it, and it is no longer found by its id or listed. Its results stay.
  virtual Status RemoveAgent(std::string_view id, WallTime now) = 0;
  // Forgets the embedded agents that have been offline since `before`. Of one that has runs, enough
  // is kept for its results to stand and its late windows to land.
  virtual Status PurgeEmbeddedAgents(WallTime before) = 0;
  // Oldest first, from the one after `position`. Embedded agents that are gone are left out.
  virtual Result<std::vector<AgentRecord>> ListAgents(int64_t position, int64_t limit) = 0;
  // When that boot's clock read zero, if the agent connected during it.
  virtual Result<std::optional<WallTime>> FindBoot(std::string_view agent_id,
                                                   std::string_view boot_id) = 0;
  virtual Result<std::optional<BootGuess>> FindBootGuess(std::string_view agent_id,
                                                         std::string_view boot_id) = 0;
  // The estimated sessions and windows of that boot move with it.
  virtual Status SetBootGuess(std::string_view agent_id, std::string_view boot_id,
                              const BootGuess& guess) = 0;
};

}  // namespace sonde
