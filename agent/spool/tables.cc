#include "agent/spool/tables.h"

#include "agent/spool/export_mark.h"

namespace sonde::spool_tables {
namespace {

constexpr int32_t kApplicationId = 0x534e4453;  // "SNDS"

// The bytes have a table of their own, because SQLite rewrites a whole row to change one column.
constexpr std::string_view kMigrations[] = {R"(
  CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    session TEXT NOT NULL UNIQUE,
    boot_id TEXT NOT NULL,
    recording INTEGER NOT NULL,
    wanted BLOB NOT NULL, -- A link message, as is the report.
    report BLOB NOT NULL);
  CREATE TABLE windows (
    id INTEGER PRIMARY KEY,
    epoch INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    session TEXT NOT NULL REFERENCES runs (session),
    boot_start INTEGER NOT NULL,
    boot_end INTEGER NOT NULL,
    wall_start INTEGER NOT NULL,
    state INTEGER NOT NULL DEFAULT 0,
    UNIQUE (epoch, sequence));
  CREATE INDEX windows_by_state ON windows (state);
  CREATE INDEX windows_by_run ON windows (session, state);
  CREATE TABLE profiles (
    window_id INTEGER PRIMARY KEY REFERENCES windows (id) ON DELETE CASCADE,
    cut BLOB NOT NULL,
    tree BLOB); -- NULL when the cut is all that there is.
)",
                                            R"(
  ALTER TABLE runs ADD COLUMN own INTEGER NOT NULL DEFAULT 0; -- A plan started it.
  ALTER TABLE runs ADD COLUMN closed INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE runs ADD COLUMN resent INTEGER NOT NULL DEFAULT 0; -- Its report must go again too.
  ALTER TABLE runs ADD COLUMN origin BLOB; -- In a report that is otherwise empty.
  CREATE INDEX runs_open ON runs (own) WHERE NOT closed;
  CREATE INDEX runs_resent ON runs (resent) WHERE resent;
  ALTER TABLE windows ADD COLUMN added INTEGER NOT NULL DEFAULT 0; -- By the spool's clock.
  ALTER TABLE windows ADD COLUMN acknowledged INTEGER NOT NULL DEFAULT 0; -- In order, from 1.
  UPDATE windows SET acknowledged = id WHERE state = 1;
  CREATE INDEX windows_by_age ON windows (added);
  CREATE INDEX windows_by_acknowledgement ON windows (acknowledged);
  CREATE TABLE states (key TEXT PRIMARY KEY, value BLOB NOT NULL);
  CREATE TABLE losses (
    reason TEXT PRIMARY KEY,
    windows INTEGER NOT NULL,
    runs INTEGER NOT NULL,
    told INTEGER); -- When a controller first saw these counts, by the spool's clock.
)"};

constexpr int64_t kReasonsKept = 8;

template <typename T>
Result<T> DecodeAs(std::string_view bytes) {
  SONDE_ASSIGN(link::Message message, link::Decode(bytes));
  if (auto* decoded = std::get_if<T>(&message)) return std::move(*decoded);
  return Fail(ErrorKind::kInvalid, "a run is unreadable");
}

Result<StoredRun> RunOf(const Statement& row) {
  SONDE_ASSIGN(const auto wanted, DecodeAs<link::Wanted>(row.Text(1)));
  if (wanted.runs.size() != 1) return Fail(ErrorKind::kInvalid, "a run is unreadable");
  StoredRun run{.order = wanted.runs.front(),
                .boot_id = std::string(row.Text(0)),
                .closed = row.Integer(4) != 0};
  SONDE_ASSIGN(run.report, DecodeAs<link::RunReport>(row.Text(2)));
  if (row.IsNull(3)) return run;
  SONDE_ASSIGN(const auto carrier, DecodeAs<link::RunReport>(row.Text(3)));
  run.origin = carrier.origin;
  return run;
}

}  // namespace

Status Migrate(Database& database) { return database.Migrate(kApplicationId, kMigrations); }

Status CheckFormat(Database& database) {
  SONDE_ASSIGN(const int64_t version, database.QueryInteger("PRAGMA user_version"));
  if (version == std::ssize(kMigrations)) return {};
  return Fail(ErrorKind::kConflict, "it has format {} and this release uses {}; {}", version,
              std::size(kMigrations),
              version < std::ssize(kMigrations) ? "start this release's agent on it once"
                                                : "upgrade Sonde");
}

Result<std::vector<StoredRun>> RunsOf(Result<Statement> rows) {
  SONDE_ASSIGN(Statement row, std::move(rows));
  std::vector<StoredRun> runs;
  while (true) {
    SONDE_ASSIGN(const bool found, row.Step());
    if (!found) return runs;
    SONDE_ASSIGN(runs.emplace_back(), RunOf(row));
  }
}

Result<std::optional<StoredRun>> ReadRun(Database& database, std::string_view session) {
  SONDE_ASSIGN(std::vector<StoredRun> runs, ReadRuns(database, "WHERE session = ?", session));
  if (runs.empty()) return std::nullopt;
  return std::move(runs.front());
}

Status WriteRun(Database& database, const StoredRun& run) {
  const std::string origin =
      link::Encode(link::RunReport{.session = run.order.session, .origin = run.origin});
  return Discard(database.Execute(
      "INSERT INTO runs (session, boot_id, recording, wanted, report, own, closed, origin) "
      "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (session) DO UPDATE "
      "SET recording = ?3, report = ?5, own = ?6, closed = ?7, origin = ?8",
      run.order.session, run.boot_id, int64_t{run.report.end == link::RunEnd::kNone},
      Blob{link::Encode(link::Wanted{{run.order}})}, Blob{link::Encode(run.report)},
      int64_t{run.origin && !run.origin->kind.empty()}, int64_t{run.closed},
      run.origin ? std::optional(Blob{origin}) : std::nullopt));
}

Result<link::Origin> OriginOf(Database& database, const StoredRun& run) {
  if (run.origin) return *run.origin;
  link::Origin origin{.order = run.order, .boot_id = run.boot_id};
  SONDE_ASSIGN(Statement row, database.Query("SELECT boot_start, wall_start FROM windows "
                                             "WHERE session = ? ORDER BY id LIMIT 1",
                                             run.order.session));
  SONDE_ASSIGN(const bool found, row.Step());
  if (!found) return origin;
  origin.at = BootTime(Duration(row.Integer(0)));
  origin.wall_at = WallTime(Duration(row.Integer(1)));
  return origin;
}

Result<std::optional<link::Chunk>> UploadOf(Database& database, Result<Statement> rows) {
  SONDE_ASSIGN(Statement row, std::move(rows));
  SONDE_ASSIGN(const bool found, row.Step());
  if (!found) return std::nullopt;
  link::Chunk upload{
      .id = {static_cast<uint64_t>(row.Integer(0)), static_cast<uint64_t>(row.Integer(1))},
      .session = std::string(row.Text(2)),
      .start = BootTime(Duration(row.Integer(3))),
      .end = BootTime(Duration(row.Integer(4))),
      .wall_start = WallTime(Duration(row.Integer(5))),
      .size = row.Text(6).size(),
      .bytes = std::string(row.Text(6))};
  SONDE_ASSIGN(const std::optional<StoredRun> run, ReadRun(database, upload.session));
  if (!run) return Fail(ErrorKind::kInvalid, "a window has no run");
  upload.boot_id = run->boot_id;
  SONDE_ASSIGN(upload.origin, OriginOf(database, *run));
  return upload;
}

Status WriteState(Database& database, std::string_view key, std::string_view value) {
  return Discard(database.Execute("REPLACE INTO states VALUES (?, ?)", key, Blob{value}));
}

Result<std::optional<std::string>> ReadState(Database& database, std::string_view key) {
  SONDE_ASSIGN(Statement row, database.Query("SELECT value FROM states WHERE key = ?", key));
  SONDE_ASSIGN(const bool found, row.Step());
  if (!found) return std::nullopt;
  return std::string(row.Text(0));
}

Status CountLoss(Database& database, std::string_view reason, int64_t windows, int64_t runs) {
  SONDE_TRY(database.Execute(
      "INSERT INTO losses VALUES (?1, ?2, ?3, NULL) ON CONFLICT (reason) DO UPDATE "
      "SET windows = windows + ?2, runs = runs + ?3, told = NULL",
      reason, windows, runs));
  return Discard(database.Execute(
      "DELETE FROM losses WHERE rowid IN "
      "(SELECT rowid FROM losses ORDER BY told IS NULL DESC, rowid DESC LIMIT -1 OFFSET ?)",
      kReasonsKept));
}

Status RecordLoss(Database& database, const Spool::Loss& loss) {
  SONDE_ASSIGN(std::optional<StoredRun> run, ReadRun(database, loss.session));
  // A real loss stays the run's reason.
  const bool tells = run && (loss.reason != kExportedReason || run->report.loss.empty());
  if (tells && run->report.loss != loss.reason) {
    run->report.loss = loss.reason;
    SONDE_TRY(WriteRun(database, *run));
  }
  return CountLoss(database, loss.reason, 1, 0);
}

}  // namespace sonde::spool_tables
