// Issues tokens, and tells who holds one. Only hashes are stored. Any thread may call it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "controller/auth/caller.h"
#include "controller/store/credential_store.h"

namespace sonde {

// Agents and people share nothing: not even an admin may act as an agent.
bool Permits(Role held, Role needed);

struct IssuedToken {
  TokenRecord record;
  std::string text;  // The secret, which cannot be had again.
};

class Credentials {
 public:
  // `pin` is that of the controller's authority.
  Credentials(Store& store, std::string pin) : store_(store), pin_(std::move(pin)) {}

  // Empty unless `text` is exactly a token of ours or of an enrolled agent.
  Result<std::optional<Caller>> Authenticate(std::string_view text) const;

  Result<IssuedToken> Issue(Role role, std::string name, WallTime now) const;

  // Writes admin.token and agent.token into `directory`, each only if the store has never had it.
  Status IssueFirstTokens(const std::string& directory, WallTime now) const;

 private:
  IssuedToken Make(std::string id, Role role, std::string name, WallTime now) const;

  Store& store_;
  std::string pin_;
};

}  // namespace sonde
