// Where an agent keeps its identity and its spool.
#pragma once

#include <memory>
#include <string>

#include "agent/agent.h"
#include "agent/spool/slot.h"

namespace sonde {

struct Storage {
  UniqueFd lock;               // A daemon's, on the whole data folder.
  std::unique_ptr<Slot> slot;  // An embedded agent's.
  std::string identity_path;
  Identity identity;
  Spool spool;
  std::string not_durable;  // Why all is in memory, if it is.
};

Result<Storage> OpenStorage(const AgentOptions& options);

// The name (empty for the host's), labels and samplers with which a daemon last used `data`.
Result<link::Hello> ReadDescription(const std::string& data);

}  // namespace sonde
