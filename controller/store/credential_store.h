// The part of the Store that holds keys and tokens.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/result.h"
#include "controller/store/store.h"

namespace sonde {

// From viewer up, each may do all that those before it may. An agent's token only enrols.
enum class Role { kAgent, kViewer, kOperator, kAdmin };

// The API and the database both use these names.
std::string_view NameOf(Role role);
std::optional<Role> ParseRole(std::string_view name);

struct TokenRecord {
  std::string id;
  std::string secret_hash;
  Role role = Role::kViewer;
  std::string name;
  WallTime created;

  bool operator==(const TokenRecord&) const = default;
};

class CredentialStore {
 public:
  virtual ~CredentialStore() = default;

  // Stores `value` unless `name` has one already, and returns what it has now.
  virtual Result<std::string> SetOnce(std::string_view name, std::string_view value) = 0;

  // False, and nothing changes, if its id is taken.
  virtual Result<bool> AddToken(const TokenRecord& token) = 0;
  virtual Result<bool> HasToken(std::string_view id) = 0;
  virtual Result<std::optional<TokenRecord>> FindToken(std::string_view secret_hash) = 0;
};

}  // namespace sonde
