// The part of the Store that holds keys and tokens.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "controller/store/store.h"

namespace sonde {

// From viewer up, each may do all that those before it may. An agent's token only enrols.
enum class Role { kAgent, kViewer, kOperator, kAdmin };

// The API and the database both use these names.
std::string_view NameOf(Role role);
std::optional<Role> ParseRole(std::string_view name);

class AuditStore;
class TicketStore;

struct TokenLimits {
  std::optional<WallTime> expires;
  // Only for a join token.
  std::optional<int64_t> max_uses;
  std::map<std::string, std::string> labels;

  bool operator==(const TokenLimits&) const = default;
};

struct TokenRecord {
  std::string id;
  std::string secret_hash;
  Role role = Role::kViewer;
  std::string name;
  WallTime created;
  TokenLimits limits;
  int64_t uses = 0;  // The agents that have joined with it.
  std::optional<WallTime> last_used;
  std::optional<WallTime> revoked;
  int64_t position = 0;  // Only in a list. It rises with each token.

  bool operator==(const TokenRecord&) const = default;
};

// What an agent's own secret entitles it to.
struct Enrolment {
  bool revoked = false;
  std::map<std::string, std::string> labels;  // Those of its join token.
  bool imported = false;  // An admin enrolled it with its spool, and it has yet to join.
};

class CredentialStore {
 public:
  virtual ~CredentialStore() = default;

  virtual AuditStore& audit() = 0;
  virtual TicketStore& tickets() = 0;

  // What `body` does through any topic of the store is one transaction, undone if it fails.
  virtual Status Transact(const std::function<Status()>& body) = 0;

  // Stores `value` unless `name` has one already, and returns what it has now.
  virtual Result<std::string> SetOnce(std::string_view name, std::string_view value) = 0;

  // False, and nothing changes, if its id is taken.
  virtual Result<bool> AddToken(const TokenRecord& token) = 0;
  // A token is never deleted, so that its id cannot come back.
  virtual Result<std::optional<TokenRecord>> FindTokenById(std::string_view id) = 0;
  virtual Result<std::optional<TokenRecord>> FindToken(std::string_view secret_hash) = 0;
  // Oldest first, from the one after `position`.
  virtual Result<std::vector<TokenRecord>> ListTokens(int64_t position, int64_t limit) = 0;
  virtual Status CountUse(std::string_view id) = 0;
  virtual Status SetLastUse(std::string_view id, WallTime time) = 0;
  // Keeps the time of an earlier revocation.
  virtual Status RevokeToken(std::string_view id, WallTime now) = 0;

  virtual Result<std::optional<Enrolment>> FindEnrolment(std::string_view secret_hash) = 0;
  virtual Status SetJoinToken(std::string_view secret_hash, std::string_view token_id) = 0;
  // Both give the secret hashes of the agents that were not revoked before.
  virtual Result<std::vector<std::string>> RevokeAgent(std::string_view id, WallTime now) = 0;
  virtual Result<std::vector<std::string>> RevokeAgentsOf(std::string_view token_id,
                                                          WallTime now) = 0;
};

}  // namespace sonde
