#include "base/text.h"
#include "controller/store/credential_store.h"
#include "controller/store/sqlite_connection.h"
#include "controller/store/sqlite_topics.h"

namespace sonde {
namespace {

constexpr std::string_view kSelectTokens =
    "SELECT id, secret_hash, role, name, created FROM tokens ";

Result<TokenRecord> ReadToken(const Statement& row) {
  Columns in(row);
  TokenRecord token{.id = in.Text(), .secret_hash = in.Text()};
  const std::string name = in.Text();
  const std::optional<Role> role = ParseRole(name);
  if (!role) return Fail("a token has the unknown role {}", Quote(name));
  token.role = *role;
  token.name = in.Text();
  token.created = in.Time();
  return token;
}

class SqliteCredentialStore final : public CredentialStore {
 public:
  explicit SqliteCredentialStore(SqliteConnection& db) : db_(db) {}

  Result<std::string> SetOnce(std::string_view name, std::string_view value) override {
    std::optional<std::string> stored;
    SONDE_TRY(db_.Write([&]() -> Status {
      SONDE_TRY(
          db_.Execute("INSERT INTO settings VALUES (?, ?) ON CONFLICT DO NOTHING", name, value));
      SONDE_ASSIGN(stored,
                   db_.One(ReadText, "SELECT value FROM settings ", "WHERE name = ?", name));
      return {};
    }));
    return stored.value_or("");
  }

  Result<bool> AddToken(const TokenRecord& token) override {
    return db_.Changes("INSERT INTO tokens VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING",
                       token.id, token.secret_hash, NameOf(token.role), token.name,
                       ToColumn(token.created));
  }

  Result<bool> HasToken(std::string_view id) override {
    return db_.Exists("tokens WHERE id = ?", id);
  }

  Result<std::optional<TokenRecord>> FindToken(std::string_view secret_hash) override {
    return db_.One(ReadToken, kSelectTokens, "WHERE secret_hash = ?", secret_hash);
  }

 private:
  SqliteConnection& db_;
};

}  // namespace

std::unique_ptr<CredentialStore> MakeSqliteCredentialStore(SqliteConnection& db) {
  return std::make_unique<SqliteCredentialStore>(db);
}

}  // namespace sonde
