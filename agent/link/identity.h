// Who an agent is, and which controller it belongs to. It has a file of its own, so that it
// outlives a damaged spool.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "net/token.h"

namespace sonde {

struct Identity {
  Token token;  // The agent's own secret, with its controller's pin.
  bool enrolled = false;
  std::vector<uint64_t> lineage;  // As in link::Hello.
  bool duplicate = false;         // The controller says that another copy of the folder has it.
};

// Reads `path`, or makes an identity and stores it there before anyone has seen it. Until it is
// enrolled it needs `join`; afterwards a `join` from another controller is an error. With an empty
// `path` the identity is new, and is kept nowhere.
Result<Identity> LoadIdentity(const std::string& path, const std::optional<Token>& join);

// Only reads, whatever state the identity is in.
Result<Identity> ReadIdentity(const std::string& path);

Status StoreIdentity(const std::string& path, const Identity& identity);

// Whether the identity in a daemon's data folder is known to be another copy's.
bool HasDuplicateIdentity(const std::string& data);

// Moves such an identity and its spool into a new folder below `data`, and gives its path. Which
// windows were copied cannot be told, so none may be sent under the next identity. The caller holds
// the folder's lock. If it is interrupted, the next call completes it.
Result<std::string> SetDuplicateAside(const std::string& data);

}  // namespace sonde
