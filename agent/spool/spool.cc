#include "agent/spool/spool.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace sonde {
namespace {

constexpr int32_t kApplicationId = 0x534e4453;  // "SNDS"
constexpr int64_t kRunsRemembered = 1000;
// For the journal between checkpoints, its index, and the rows and part-filled pages of a commit.
constexpr int64_t kOverheadBytes = int64_t{384} << 10;

// windows.state is 0 while pending, 1 once committed and 2 once rejected. The bytes have a table of
// their own, because SQLite rewrites a whole row to change one column.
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
)"};

constexpr std::string_view kSelectRun = "SELECT boot_id, wanted, report FROM runs ";
constexpr std::string_view kSelectUpload =
    "SELECT epoch, sequence, session, boot_id, boot_start, boot_end, wall_start, cut FROM windows "
    "JOIN runs USING (session) JOIN profiles ON window_id = windows.id ";

int64_t Signed(uint64_t value) { return static_cast<int64_t>(value); }

template <typename T>
Status Discard(const Result<T>& result) {
  return result ? Status() : result.error();
}

Result<StoredRun> RunOf(const Statement& row) {
  SONDE_ASSIGN(const link::Message first, link::Decode(row.Text(1)));
  SONDE_ASSIGN(const link::Message second, link::Decode(row.Text(2)));
  const auto* wanted = std::get_if<link::Wanted>(&first);
  const auto* report = std::get_if<link::RunReport>(&second);
  if (wanted == nullptr || wanted->runs.size() != 1 || report == nullptr) {
    return Fail(ErrorKind::kInvalid, "a run is unreadable");
  }
  return StoredRun{wanted->runs.front(), std::string(row.Text(0)), *report};
}

Result<std::optional<StoredRun>> ReadRun(Database& database, std::string_view session) {
  SONDE_ASSIGN(Statement row,
               database.Query(std::string(kSelectRun) + "WHERE session = ?", session));
  SONDE_ASSIGN(const bool found, row.Step());
  if (!found) return std::nullopt;
  SONDE_ASSIGN(StoredRun run, RunOf(row));
  return run;
}

Status WriteRun(Database& database, const StoredRun& run) {
  return Discard(database.Execute(
      "INSERT INTO runs (session, boot_id, recording, wanted, report) VALUES (?1, ?2, ?3, ?4, ?5) "
      "ON CONFLICT (session) DO UPDATE SET recording = ?3, report = ?5",
      run.order.session, run.boot_id, int64_t{run.report.end == link::RunEnd::kNone},
      Blob{link::Encode(link::Wanted{{run.order}})}, Blob{link::Encode(run.report)}));
}

template <typename... Args>
Result<std::optional<link::Chunk>> ReadUpload(Database& database, std::string_view condition,
                                              const Args&... args) {
  SONDE_ASSIGN(Statement row,
               database.Query(std::string(kSelectUpload).append(condition), args...));
  SONDE_ASSIGN(const bool found, row.Step());
  if (!found) return std::nullopt;
  return link::Chunk{
      .id = {static_cast<uint64_t>(row.Integer(0)), static_cast<uint64_t>(row.Integer(1))},
      .session = std::string(row.Text(2)),
      .boot_id = std::string(row.Text(3)),
      .start = BootTime(Duration(row.Integer(4))),
      .end = BootTime(Duration(row.Integer(5))),
      .wall_start = WallTime(Duration(row.Integer(6))),
      .size = row.Text(7).size(),
      .bytes = std::string(row.Text(7))};
}

Status SetState(Database& database, link::UploadId id, int64_t state) {
  return Discard(database.Execute("UPDATE windows SET state = ? WHERE epoch = ? AND sequence = ?",
                                  state, Signed(id.epoch), Signed(id.sequence)));
}

Result<int64_t> UsedBytes(Database& database) {
  return database.QueryInteger(
      "SELECT (page_count - freelist_count) * page_size "
      "FROM pragma_page_count, pragma_freelist_count, pragma_page_size");
}

// Gives free pages and the journal back to the file system.
Status Shrink(Database& database) {
  return database.ExecuteScript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)");
}

// A commit that fits the journal and not the file could never be checkpointed, and would leave no
// room even to mark or delete a window.
Status CheckFreeSpace(const std::string& path, uint64_t bytes) {
  struct statvfs disk {};
  if (statvfs(path.c_str(), &disk) != 0 || disk.f_blocks == 0) return {};  // There is no telling.
  if (disk.f_bavail * disk.f_frsize >= bytes) return {};
  return Fail(ErrorKind::kLimit, "the disk is full");
}

// For when the disk is full before the quota is: copies of what the controller has can go.
Status EvictSettled(Database& database) {
  SONDE_TRY(database.Execute("DELETE FROM windows WHERE state != 0"));
  return Shrink(database);
}

}  // namespace

template <typename Body>
auto Spool::Use(const Body& body) -> decltype(body(std::declval<Database&>())) {
  if (!database_) SONDE_TRY(Connect());
  auto result = body(database_.value());
  if (!result && result.error().kind == ErrorKind::kLimit && EvictSettled(database_.value())) {
    result = body(database_.value());
  }
  if (result) return result;
  if (result.error().kind == ErrorKind::kInvalid) SONDE_TRY(Replace(result.error()));
  return result.error().Within("cannot use the spool");
}

Result<Spool> Spool::Open(const std::string& path, int64_t quota,
                          std::function<Neighbours()> neighbours) {
  Spool spool(path, quota);
  spool.neighbours_ = std::move(neighbours);
  Status status = spool.Connect();
  if (!status && status.error().kind == ErrorKind::kInvalid) status = spool.Replace(status.error());
  SONDE_TRY(status.Within("cannot open the spool"));
  return spool;
}

Status Spool::Connect() {
  SONDE_ASSIGN(Database database, Database::Open(path_));
  SONDE_TRY(database.ExecuteScript(
      "PRAGMA cache_size=-256; PRAGMA wal_autocheckpoint=32; PRAGMA secure_delete=OFF"));
  SONDE_TRY(database.Migrate(kApplicationId, kMigrations).Within(path_));
  SONDE_ASSIGN(const int64_t sound,
               database.QueryInteger("SELECT quick_check = 'ok' FROM pragma_quick_check(1)"));
  if (sound == 0) return Fail(ErrorKind::kInvalid, "its pages are inconsistent");
  if (neighbours_) SONDE_TRY(Shrink(database));
  database_ = std::move(database);
  return {};
}

Status Spool::Replace(const Error& damage) {
  database_.reset();
  // Only the latest is kept, so that a failing disk is not filled with them.
  const std::string aside = path_ + ".damaged";
  unlink((aside + "-wal").c_str());
  unlink((path_ + "-shm").c_str());
  for (const char* ending : {"-wal", ""}) {
    if (std::rename((path_ + ending).c_str(), (aside + ending).c_str()) != 0 && errno != ENOENT) {
      return FailWithErrno("cannot set the damaged {} aside", path_);
    }
  }
  losses_.push_back({.reason = fmt::format("the spool was damaged ({}) and is now {}; windows "
                                           "that were not yet uploaded are lost",
                                           damage.message, aside)});
  return Connect();
}

Status Spool::PutRun(const StoredRun& run) {
  return Use([&](Database& database) {
    return database.Transaction([&]() -> Status {
      SONDE_TRY(WriteRun(database, run));
      return Discard(database.Execute(
          "DELETE FROM runs WHERE id <= (SELECT max(id) FROM runs) - ? AND NOT recording "
          "AND NOT EXISTS (SELECT 1 FROM windows WHERE session = runs.session)",
          kRunsRemembered));
    });
  });
}

Result<std::optional<StoredRun>> Spool::FindRun(const std::string& session) {
  return Use([&](Database& database) { return ReadRun(database, session); });
}

Result<std::vector<StoredRun>> Spool::RecordingRuns() {
  return Use([](Database& database) -> Result<std::vector<StoredRun>> {
    SONDE_ASSIGN(Statement row, database.Query(std::string(kSelectRun) + "WHERE recording"));
    std::vector<StoredRun> runs;
    while (true) {
      SONDE_ASSIGN(const bool found, row.Step());
      if (!found) return runs;
      SONDE_ASSIGN(runs.emplace_back(), RunOf(row));
    }
  });
}

Result<bool> Spool::HasRuns() {
  return Use([](Database& database) -> Result<bool> {
    SONDE_ASSIGN(const int64_t found, database.QueryInteger("SELECT 1 FROM runs LIMIT 1"));
    return found != 0;
  });
}

std::string_view Spool::Remedy() const {
  if (path_ == ":memory:") return "give it a data folder";
  return neighbours_ ? "raise the quota that its processes share" : "raise --spool-mib";
}

Status Spool::MakeRoom(Database& database, int64_t most, int64_t most_with_settled) {
  const std::string reason = fmt::format(
      "the spool was full ({} MiB) before it could be uploaded; {}", quota_ >> 20, Remedy());
  std::vector<Loss> losses;
  SONDE_TRY(database.Transaction([&]() -> Status {
    while (true) {
      SONDE_ASSIGN(const int64_t used, UsedBytes(database));
      if (used <= std::min(most, most_with_settled)) return {};
      SONDE_ASSIGN(const int64_t settled,
                   database.Execute("DELETE FROM windows WHERE id = (SELECT id FROM windows "
                                    "WHERE state != 0 ORDER BY id LIMIT 1)"));
      if (settled != 0) continue;
      if (used <= most) return {};
      SONDE_ASSIGN(const std::optional<link::Chunk> oldest,
                   ReadUpload(database, "ORDER BY windows.id LIMIT 1"));
      if (!oldest) return {};
      SONDE_ASSIGN(std::optional<StoredRun> run, ReadRun(database, oldest->session));
      if (!run) return Fail(ErrorKind::kInvalid, "a window has no run");
      run->report.loss = reason;
      SONDE_TRY(WriteRun(database, *run));
      SONDE_TRY(database.Execute("DELETE FROM windows WHERE id = (SELECT min(id) FROM windows)"));
      losses.push_back({oldest->session, reason});
    }
  }));
  losses_.insert(losses_.end(), losses.begin(), losses.end());
  return Shrink(database);
}

Status Spool::AddWindow(const StoredRun& run, link::UploadId id, const EncodedWindow& window) {
  // Until the checkpoint, the bytes are both in the journal and in the file.
  const auto room_for = [](size_t bytes) { return Signed(2 * bytes) + kOverheadBytes; };
  const Neighbours neighbours = neighbours_ ? neighbours_() : Neighbours();
  const int64_t quota = quota_ - neighbours.bytes;
  // Only its owner evicts from a spool, so copies of what the controller has must leave room for
  // the neighbours, and for those yet to start.
  const int64_t share = neighbours_ ? quota_ / (4 * (neighbours.count + 1)) : quota_;
  std::optional<Blob> tree;
  size_t bytes = window.cut.size();
  if (window.tree != window.cut &&
      room_for(bytes + window.tree.size()) <= std::min(quota / 2, share)) {
    tree = Blob{window.tree};
    bytes += window.tree.size();
  }
  if (room_for(bytes) + kOverheadBytes / 4 > quota) {
    return Fail(ErrorKind::kLimit, "a window of {} bytes does not fit the spool; {}", bytes,
                Remedy());
  }
  return Use([&](Database& database) -> Status {
    const size_t earlier_losses = losses_.size();
    const auto insert = [&]() -> Status {
      StoredRun updated = run;
      for (const Loss& loss : std::span(losses_).subspan(earlier_losses)) {
        if (loss.session == run.order.session) updated.report.loss = loss.reason;
      }
      SONDE_TRY(WriteRun(database, updated));
      SONDE_TRY(database.Execute(
          "INSERT INTO windows (epoch, sequence, session, boot_start, boot_end, wall_start) "
          "VALUES (?, ?, ?, ?, ?, ?)",
          Signed(id.epoch), Signed(id.sequence), run.order.session,
          window.start.time_since_epoch().count(), window.end.time_since_epoch().count(),
          window.wall_start.time_since_epoch().count()));
      return Discard(database.Execute("INSERT INTO profiles VALUES (last_insert_rowid(), ?, ?)",
                                      Blob{window.cut}, tree));
    };
    SONDE_TRY(MakeRoom(database, quota - room_for(bytes), share));
    SONDE_TRY(CheckFreeSpace(path_, room_for(bytes)));
    SONDE_TRY(database.Transaction(insert));
    // The window is safe whether or not the journal can be given back.
    if (neighbours_) (void)Shrink(database);
    return {};
  });
}

Result<std::optional<link::Chunk>> Spool::OldestPending() {
  return Use([](Database& database) {
    return ReadUpload(database, "WHERE state = 0 ORDER BY windows.id LIMIT 1");
  });
}

Result<std::optional<link::Chunk>> Spool::NewestCommitted(const std::string& session) {
  return Use([&](Database& database) {
    return ReadUpload(database, "WHERE session = ? AND state = 1 ORDER BY windows.id DESC LIMIT 1",
                      session);
  });
}

Result<bool> Spool::HasPending(const std::string& session) {
  return Use([&](Database& database) -> Result<bool> {
    SONDE_ASSIGN(
        const int64_t found,
        database.QueryInteger("SELECT 1 FROM windows WHERE session = ? AND state = 0", session));
    return found != 0;
  });
}

Status Spool::MarkCommitted(link::UploadId id) {
  return Use([&](Database& database) { return SetState(database, id, 1); });
}

Status Spool::MarkRejected(link::UploadId id) {
  return Use([&](Database& database) { return SetState(database, id, 2); });
}

Status Spool::Resend(const std::string& session) {
  return Use([&](Database& database) {
    return Discard(
        database.Execute("UPDATE windows SET state = 0 WHERE session = ? AND state = 1", session));
  });
}

Result<std::string> Spool::ReadTree(link::UploadId id) {
  return Use([&](Database& database) -> Result<std::string> {
    SONDE_ASSIGN(Statement row,
                 database.Query("SELECT coalesce(tree, cut) FROM windows JOIN profiles "
                                "ON window_id = id WHERE epoch = ? AND sequence = ?",
                                Signed(id.epoch), Signed(id.sequence)));
    SONDE_ASSIGN(const bool found, row.Step());
    if (!found) return Fail(ErrorKind::kNotFound, "the window is no longer there");
    return std::string(row.Text(0));
  });
}

}  // namespace sonde
