#include <memory>

#include "controller/store/maintenance_store.h"
#include "controller/store/sqlite_connection.h"
#include "controller/store/sqlite_topics.h"

namespace sonde {
namespace {

// Small, so that an upload never waits long for the writer.
constexpr int64_t kRowsPerStep = 200;
constexpr int64_t kPagesPerStep = 1000;
// New rows soon take these again, so they are not worth giving back.
constexpr int64_t kSpareBytes = int64_t{256} << 10;

constexpr std::string_view kEnded =
    "NOT EXISTS (SELECT 1 FROM runs WHERE runs.session = sessions.id AND runs.ended = 0)";

using Tally = std::pair<std::string, int64_t>;

Result<Tally> ReadTally(const Statement& row) { return Tally(row.Text(0), row.Integer(1)); }

class SqliteMaintenanceStore final : public MaintenanceStore {
 public:
  explicit SqliteMaintenanceStore(SqliteConnection& db) : db_(db) {}

  Result<std::optional<WallTime>> Horizon() override {
    return db_.One(ReadTime, "SELECT horizon FROM tallies ", "WHERE horizon IS NOT NULL");
  }

  Result<std::optional<WallTime>> ForgottenHorizon() override {
    return db_.One(ReadTime, "SELECT forgotten FROM tallies ", "WHERE forgotten IS NOT NULL");
  }

  Result<RetentionClock> Clock() override {
    const auto read = +[](const Statement& row) -> Result<RetentionClock> {
      Columns in(row);
      return RetentionClock{.seen = in.Optional(&Columns::Time), .skipped = in.Span()};
    };
    SONDE_ASSIGN(const auto clock,
                 db_.One(read, "SELECT clock_seen, clock_skipped ", "FROM tallies"));
    return clock.value_or(RetentionClock());
  }

  Status SetClock(const RetentionClock& clock) override {
    return db_.Execute("UPDATE tallies SET clock_seen = ?, clock_skipped = ?", ToColumn(clock.seen),
                       ToColumn(clock.skipped));
  }

  Result<StoreCounts> Count() override {
    StoreCounts counts;
    const std::initializer_list<std::pair<int64_t*, std::string_view>> queries = {
        {&counts.agents_online, "count(*) FROM agents WHERE purged = 0 AND connection IS NOT NULL"},
        {&counts.agents_offline,
         "count(*) FROM agents WHERE purged = 0 AND connection IS NULL AND embedded = 0"},
        {&counts.sessions, "count(*) FROM sessions"},
        {&counts.sessions_under_way, "count(DISTINCT session) FROM runs WHERE ended = 0"},
        {&counts.windows, "windows FROM tallies"},
        {&counts.window_bytes, "bytes FROM tallies"},
        {&counts.windows_received, "windows_received FROM tallies"},
        {&counts.window_bytes_received, "bytes_received FROM tallies"},
        {&counts.sessions_deleted, "sessions_deleted FROM tallies"}};
    SONDE_TRY(db_.Read([&]() -> Status {
      for (const auto& [count, query] : queries) {
        SONDE_ASSIGN(*count, Integer("SELECT ", query));
      }
      SONDE_ASSIGN(const auto runs,
                   db_.All(ReadTally, "SELECT state, count(*) FROM runs ", "GROUP BY state"));
      counts.runs.insert(runs.begin(), runs.end());
      return {};
    }));
    return counts;
  }

  Result<StoreSize> Size() override {
    StoreSize size;
    SONDE_TRY(db_.Read([&]() -> Status {
      SONDE_ASSIGN(const int64_t pages, Integer("PRAGMA ", "page_count"));
      SONDE_ASSIGN(const int64_t free, Integer("PRAGMA ", "freelist_count"));
      SONDE_ASSIGN(const int64_t page, Integer("PRAGMA ", "page_size"));
      size = {.used = (pages - free) * page, .free = free * page};
      return {};
    }));
    return size;
  }

  Status NoteEndedSessions(WallTime now) override {
    const std::string condition = fmt::format(" WHERE settled IS NULL AND {}", kEnded);
    SONDE_ASSIGN(const bool any, db_.Exists("sessions" + condition + " LIMIT 1"));
    return any ? db_.Execute("UPDATE sessions SET settled = ?" + condition, ToColumn(now))
               : Status();
  }

  Result<std::optional<EndedSession>> FirstEndedSession(WallTime now) override {
    const auto read = +[](const Statement& row) -> Result<EndedSession> {
      Columns in(row);
      return EndedSession{.id = in.Text(), .ended = in.Time()};
    };
    return db_.One(
        read, "SELECT id, settled FROM sessions ",
        fmt::format(
            "WHERE settled IS NOT NULL AND created <= ? AND {} ORDER BY settled, position LIMIT 1",
            kEnded),
        ToColumn(now));
  }

  // The rows that refer to the session outlive it for a while, so foreign keys have to look away.
  // Deleting those rows first would show a result that lacks some of its windows.
  Status DeleteSession(std::string_view id) override {
    return db_.WithWriter([&](Database& database) -> Status {
      SONDE_TRY(database.ExecuteScript("PRAGMA foreign_keys=OFF"));
      Status deleted = database.Transaction([&] { return Unlist(database, id); });
      SONDE_TRY(database.ExecuteScript("PRAGMA foreign_keys=ON"));
      return deleted;
    });
  }

  Result<bool> Reclaim() override {
    SONDE_ASSIGN(const auto id, db_.One(ReadText, "SELECT id FROM deleted_sessions ", "LIMIT 1"));
    if (id) {
      SONDE_TRY(db_.Write([&] { return DeleteSomeRows(*id); }));
      return true;
    }
    SONDE_ASSIGN(const StoreSize before, Size());
    if (before.free <= kSpareBytes) return false;
    SONDE_TRY(db_.WithWriter([](Database& database) {
      return database.ExecuteScript(fmt::format(
          "PRAGMA incremental_vacuum({}); PRAGMA wal_checkpoint(PASSIVE)", kPagesPerStep));
    }));
    SONDE_ASSIGN(const StoreSize after, Size());
    return after.free < before.free;
  }

 private:
  Result<int64_t> Integer(std::string_view verb, std::string_view rest) {
    SONDE_ASSIGN(const auto value, db_.One(ReadInteger, verb, rest));
    return value.value_or(0);
  }

  static Status Unlist(Database& database, std::string_view id) {
    SONDE_ASSIGN(
        const int64_t found,
        database.Execute(fmt::format("INSERT OR REPLACE INTO deleted_sessions SELECT id "
                                     "FROM sessions WHERE id = ? AND settled IS NOT NULL AND {}",
                                     kEnded),
                         id));
    if (found == 0) return {};
    SONDE_TRY(database.Execute(
        "UPDATE tallies SET sessions_deleted = sessions_deleted + 1,"
        " horizon = (SELECT max(created, coalesce(horizon, created)) FROM sessions WHERE id = ?)",
        id));
    SONDE_TRY(database.Execute("DELETE FROM runs WHERE session = ?", id));
    SONDE_TRY(database.Execute("DELETE FROM sessions WHERE id = ?", id));
    return {};
  }

  Status DeleteSomeRows(std::string_view id) {
    // The latest table first, since it may refer to an earlier one. The audit log has its own age.
    SONDE_ASSIGN(const auto tables, db_.All(ReadTally,
                                            "SELECT t.name, t.sql LIKE '%WITHOUT ROWID%' FROM "
                                            "sqlite_schema t, pragma_table_info(t.name) c ",
                                            "WHERE t.type = 'table' AND c.name = 'session' AND "
                                            "t.name != 'audit' ORDER BY t.rowid DESC"));
    int64_t deleted = 0;
    for (const auto& [table, without_rowid] : tables) {
      const std::string sql = without_rowid != 0
                                  ? fmt::format("DELETE FROM {} WHERE session = ?", table)
                                  : fmt::format(
                                        "DELETE FROM {0} WHERE rowid IN (SELECT rowid FROM {0} "
                                        "WHERE session = ? LIMIT {1})",
                                        table, kRowsPerStep);
      SONDE_TRY(db_.Execute(sql, id));
      SONDE_ASSIGN(const int64_t rows, Integer("SELECT ", "changes()"));
      deleted += rows;
      if (deleted >= kRowsPerStep) return {};
    }
    return db_.Execute("DELETE FROM deleted_sessions WHERE id = ?", id);
  }

  SqliteConnection& db_;
};

}  // namespace

std::unique_ptr<MaintenanceStore> MakeSqliteMaintenanceStore(SqliteConnection& db) {
  return std::make_unique<SqliteMaintenanceStore>(db);
}

}  // namespace sonde
