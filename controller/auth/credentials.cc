#include "controller/auth/credentials.h"

#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "controller/store/fleet_store.h"
#include "net/token.h"

namespace sonde {

bool Permits(Role held, Role needed) {
  return needed == Role::kAgent ? held == Role::kAgent : held >= needed;
}

Result<std::optional<Caller>> Credentials::Authenticate(std::string_view text) const {
  const Result<Token> token = ParseToken(text);
  if (!token || token->pin != pin_) return std::nullopt;
  const std::string hash = HashSecret(token->secret);
  SONDE_ASSIGN(const auto record, store_.credentials().FindToken(hash));
  if (record) return Caller{record->role, record->id, hash};
  SONDE_ASSIGN(const bool enrolled, store_.fleet().IsAgentSecret(hash));
  if (enrolled) return Caller{.role = Role::kAgent, .secret_hash = hash};
  return std::nullopt;
}

Result<IssuedToken> Credentials::Issue(Role role, std::string name, WallTime now) const {
  IssuedToken token = Make(ToHex(RandomBytes(8)), role, std::move(name), now);
  SONDE_ASSIGN(const bool added, store_.credentials().AddToken(token.record));
  if (!added) return Fail(ErrorKind::kUnavailable, "the new token's id is taken; try again");
  return token;
}

Status Credentials::IssueFirstTokens(const std::string& directory, WallTime now) const {
  for (const Role role : {Role::kAgent, Role::kAdmin}) {
    const std::string id(NameOf(role));
    SONDE_ASSIGN(const bool issued, store_.credentials().HasToken(id));
    if (issued) continue;
    // The file comes first: after a crash in between, the next start replaces it. The other order
    // could leave a token that nobody has.
    const IssuedToken token = Make(id, role, id + ".token", now);
    const std::string path = directory + "/" + token.record.name;
    unlink(path.c_str());  // A leftover must not pass on its mode.
    SONDE_TRY(WriteFileAtomically(path, token.text + "\n", 0600));
    SONDE_ASSIGN(const bool added, store_.credentials().AddToken(token.record));
    if (added) {
      Log(LogLevel::kInfo, "wrote the first {} token to {}", id, path);
    } else {
      unlink(path.c_str());  // Another controller on the same store was quicker.
    }
  }
  return {};
}

IssuedToken Credentials::Make(std::string id, Role role, std::string name, WallTime now) const {
  const std::string secret = NewSecret();
  return {{std::move(id), HashSecret(secret), role, std::move(name), now},
          FormatToken({secret, pin_})};
}

}  // namespace sonde
