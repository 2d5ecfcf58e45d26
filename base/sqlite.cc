#include "base/sqlite.h"

#include <fcntl.h>
#include <sqlite3.h>

#include <unordered_map>

#include "base/unique_fd.h"

namespace sonde {
namespace {

constexpr int kBusyTimeoutMilliseconds = 5000;

Error ErrorOf(sqlite3* database) {
  ErrorKind kind = ErrorKind::kFailure;
  const int code = sqlite3_errcode(database) & 0xff;
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) kind = ErrorKind::kInvalid;
  if (code == SQLITE_FULL || code == SQLITE_TOOBIG) kind = ErrorKind::kLimit;
  if (code == SQLITE_CONSTRAINT) kind = ErrorKind::kConflict;
  if (code == SQLITE_BUSY || code == SQLITE_LOCKED) kind = ErrorKind::kUnavailable;
  return Fail(kind, "SQLite: {}", sqlite3_errmsg(database));
}

// SQLite binds a null pointer as NULL, and an empty view may have one.
const char* DataOf(std::string_view text) { return text.empty() ? "" : text.data(); }

}  // namespace

// The statements that are not in use, by their text. Compiling one costs more than running it.
class StatementCache {
 public:
  StatementCache() = default;
  StatementCache(const StatementCache&) = delete;
  StatementCache& operator=(const StatementCache&) = delete;
  ~StatementCache() { Clear(); }

  // Null if there is none.
  sqlite3_stmt* Take(std::string_view sql) {
    const auto taken = idle_.extract(sql);
    return taken.empty() ? nullptr : taken.mapped();
  }

  // False if it is not wanted.
  bool Keep(sqlite3_stmt* statement) {
    const std::string_view sql = sqlite3_sql(statement);
    if (sql.starts_with("PRAGMA")) return false;  // Some take effect as they are compiled.
    if (idle_.size() == kMostStatements) Clear();
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return idle_.emplace(sql, statement).second;
  }

 private:
  static constexpr size_t kMostStatements = 128;

  void Clear() {
    for (const auto& [sql, statement] : std::exchange(idle_, {})) sqlite3_finalize(statement);
  }

  std::unordered_map<std::string_view, sqlite3_stmt*> idle_;  // Each statement owns its key.
};

void Statement::Release::operator()(sqlite3_stmt* statement) const {
  const std::shared_ptr<StatementCache> open = cache.lock();
  if (!open || !open->Keep(statement)) sqlite3_finalize(statement);
}

Result<bool> Statement::Step() {
  const int code = sqlite3_step(statement_.get());
  if (code == SQLITE_ROW || code == SQLITE_DONE) return code == SQLITE_ROW;
  return ErrorOf(sqlite3_db_handle(statement_.get()));
}

bool Statement::IsNull(int column) const {
  return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL;
}

int64_t Statement::Integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

std::string_view Statement::Text(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return {data, static_cast<size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

int Statement::Bind(int index, int64_t value) {
  return sqlite3_bind_int64(statement_.get(), index, value);
}

int Statement::Bind(int index, std::string_view value) {
  return sqlite3_bind_text64(statement_.get(), index, DataOf(value), value.size(), SQLITE_TRANSIENT,
                             SQLITE_UTF8);
}

int Statement::Bind(int index, Blob value) {
  return sqlite3_bind_blob64(statement_.get(), index, DataOf(value.bytes), value.bytes.size(),
                             SQLITE_TRANSIENT);
}

int Statement::Bind(int index, std::nullopt_t) {
  return sqlite3_bind_null(statement_.get(), index);
}

Database::Database(sqlite3* database)
    : database_(database), cache_(std::make_shared<StatementCache>()) {}

void Database::Close::operator()(sqlite3* database) const { sqlite3_close_v2(database); }

Result<Database> Database::Open(const std::string& path) {
  const std::string context = "cannot open " + path;
  if (path != ":memory:") {
    // SQLite would create it readable by all. Only a new file is opened here, because closing a
    // descriptor drops every lock that this process holds on the file.
    const UniqueFd fd(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!fd && errno != EEXIST) return SystemError(errno, context);
  }
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(path.c_str(), &handle, SQLITE_OPEN_READWRITE, nullptr);
  Database database(handle);
  if (code != SQLITE_OK) return database.LastError().Within(context);
  sqlite3_busy_timeout(handle, kBusyTimeoutMilliseconds);
  // Incremental vacuum can only be chosen before the first write. It lets a quota shrink the file.
  SONDE_TRY(database
                .ExecuteScript("PRAGMA auto_vacuum=INCREMENTAL; PRAGMA journal_mode=WAL;"
                               "PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
                .Within(context));
  return database;
}

Result<Database> Database::OpenForReading(const std::string& path) {
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(path.c_str(), &handle, SQLITE_OPEN_READONLY, nullptr);
  Database database(handle);
  if (code != SQLITE_OK) return database.LastError().Within("cannot open " + path);
  sqlite3_busy_timeout(handle, kBusyTimeoutMilliseconds);
  return database;
}

Status Database::Migrate(int32_t application_id, std::span<const std::string_view> steps) {
  return Transaction([&]() -> Status {
    SONDE_ASSIGN(const int64_t owner, QueryInteger("PRAGMA application_id"));
    SONDE_ASSIGN(const int64_t version, QueryInteger("PRAGMA user_version"));
    SONDE_ASSIGN(const int64_t objects, QueryInteger("SELECT count(*) FROM sqlite_schema"));
    const auto latest = static_cast<int64_t>(steps.size());
    if (version < 0 || (owner != application_id && (owner != 0 || objects != 0))) {
      return Fail(ErrorKind::kConflict, "the database belongs to another program");
    }
    if (version > latest) {
      return Fail(ErrorKind::kConflict,
                  "the database has format {} and this release reads up to {}; upgrade Sonde",
                  version, latest);
    }
    if (version == latest) return {};
    for (const std::string_view step : steps.subspan(version)) SONDE_TRY(ExecuteScript(step));
    return ExecuteScript(
        fmt::format("PRAGMA application_id={}; PRAGMA user_version={}", application_id, latest));
  });
}

Status Database::ExecuteScript(std::string_view sql) {
  const int code =
      sqlite3_exec(database_.get(), std::string(sql).c_str(), nullptr, nullptr, nullptr);
  return code == SQLITE_OK ? Status() : LastError();
}

Status Database::Transaction(const std::function<Status()>& body) {
  return Enclose("BEGIN IMMEDIATE", body);
}

Status Database::Snapshot(const std::function<Status()>& body) { return Enclose("BEGIN", body); }

bool Database::InTransaction() const { return sqlite3_get_autocommit(database_.get()) == 0; }

Status Database::Enclose(std::string_view begin, const std::function<Status()>& body) {
  SONDE_TRY(ExecuteScript(begin));
  // Also covers an exception from `body`, and errors after which SQLite has rolled back by itself.
  const auto roll_back = [](sqlite3* database) {
    if (sqlite3_get_autocommit(database) != 0) return;
    sqlite3_exec(database, "ROLLBACK", nullptr, nullptr, nullptr);
  };
  const std::unique_ptr<sqlite3, decltype(roll_back)> guard(database_.get(), roll_back);
  SONDE_TRY(body());
  return ExecuteScript("COMMIT");
}

Result<Statement> Database::Prepare(std::string_view sql) {
  sqlite3_stmt* statement = cache_->Take(sql);
  if (statement != nullptr) return Statement(statement, {cache_});
  const int code = sqlite3_prepare_v2(database_.get(), sql.data(), static_cast<int>(sql.size()),
                                      &statement, nullptr);
  if (code != SQLITE_OK) return LastError();
  return Statement(statement, {cache_});
}

int64_t Database::Changes() const { return sqlite3_changes64(database_.get()); }

Error Database::LastError() const { return ErrorOf(database_.get()); }

}  // namespace sonde
