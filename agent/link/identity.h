// Who an agent is, and which controller it belongs to. It has a file of its own, so that it
// outlives a damaged spool.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "net/token.h"

namespace sonde {

struct Identity {
  Token token;  // The agent's own secret, with its controller's pin.
  bool enrolled = false;
};

// Reads `path`, or makes an identity and stores it there before anyone has seen it. Until it is
// enrolled it needs `join`; afterwards a `join` from another controller is an error. With an empty
// `path` the identity is new, and is kept nowhere.
Result<Identity> LoadIdentity(const std::string& path, const std::optional<Token>& join);

Status StoreIdentity(const std::string& path, const Identity& identity);

}  // namespace sonde
