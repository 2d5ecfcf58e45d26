// The part of Spool that has its file, its clock, its runs and its states.
#include "agent/spool/spool.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "agent/spool/export_mark.h"
#include "agent/spool/tables.h"
#include "base/text.h"

namespace sonde {
namespace {

using namespace spool_tables;

constexpr std::string_view kClockKey = "spool.clock";  // "ELAPSED AT BOOT_ID", in nanoseconds.
// How long a loss stays among the notices once a controller has seen it.
constexpr Duration kLossShown = std::chrono::days(7);

std::string_view FateOf(std::string_view reason) {
  if (reason == kExportedReason) return "dropped after export";
  return reason == kDoubtedReason ? "perhaps lost" : "lost";
}

bool IsDiskFull(const std::string& path) {
  constexpr uint64_t kBytesToOpen = 256 << 10;
  const std::string folder = path.substr(0, path.rfind('/') + 1) + ".";
  struct statvfs disk {};
  return statvfs(folder.c_str(), &disk) == 0 && disk.f_blocks != 0 &&
         disk.f_bavail * disk.f_frsize < kBytesToOpen;
}

}  // namespace

Result<Spool> Spool::Open(const std::string& path, int64_t quota,
                          std::function<Neighbours()> neighbours) {
  Spool spool(path, quota);
  spool.neighbours_ = std::move(neighbours);
  const Status status = spool.Recover();
  // A daemon starts even so, and can tell its controller. Each use tries again.
  if (!status && status.error().kind == ErrorKind::kLimit && !spool.neighbours_) return spool;
  SONDE_TRY(status.Within("cannot open the spool"));
  return spool;
}

Result<Spool> Spool::Inspect(const std::string& path) {
  if (access(path.c_str(), R_OK | W_OK) != 0) return FailWithErrno("cannot open {}", path);
  Spool spool(path, 0);
  spool.inspecting_ = true;
  SONDE_ASSIGN(Database database, Database::Open(path));
  SONDE_TRY(CheckFormat(database).Within("cannot read " + path));
  SONDE_TRY(database.ExecuteScript("PRAGMA query_only=ON"));
  spool.database_ = std::move(database);
  return spool;
}

Status Spool::Recover() {
  Status status = Connect();
  if (!status && status.error().kind == ErrorKind::kInvalid) status = Replace(status.error());
  if (status || status.error().kind == ErrorKind::kConflict || !IsDiskFull(path_)) return status;
  if (DeleteDamaged() && Connect()) return {};
  return Fail(ErrorKind::kLimit, "the disk of {} is full; free some space", path_);
}

Status Spool::Connect() {
  SONDE_ASSIGN(Database database, Database::Open(path_));
  SONDE_TRY(database.ExecuteScript(
      "PRAGMA cache_size=-256; PRAGMA wal_autocheckpoint=32; PRAGMA secure_delete=OFF"));
  SONDE_TRY(Migrate(database).Within(path_));
  SONDE_ASSIGN(const int64_t sound,
               database.QueryInteger("SELECT quick_check = 'ok' FROM pragma_quick_check(1)"));
  if (sound == 0) return Fail(ErrorKind::kInvalid, "its pages are inconsistent");
  if (!damage_.empty() && CountLoss(database, damage_, 0, 0)) damage_.clear();
  if (neighbours_) SONDE_TRY(Shrink(database));
  SONDE_ASSIGN(const std::optional<std::string> clock, ReadState(database, kClockKey));
  if (const auto words = clock ? Split(*clock, ' ') : std::vector<std::string_view>();
      words.size() == 3) {
    const auto time = [](std::string_view text) {
      return Duration(ParseInteger<int64_t>(text).value_or(0));
    };
    clock_ = Clock{time(words[0]), BootTime(time(words[1])), std::string(words[2])};
  }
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
  damage_ = losses_.back().reason;
  return Connect();
}

void Spool::SetTime(const std::string& boot_id, BootTime now) {
  Duration passed{0};
  if (clock_) passed = clock_->boot_id == boot_id ? now - clock_->at : now.time_since_epoch();
  clock_ = Clock{elapsed() + std::max(passed, Duration(0)), now, boot_id};
}

Status Spool::WriteClock(Database& database) const {
  if (!clock_) return {};
  return WriteState(database, kClockKey,
                    fmt::format("{} {} {}", clock_->elapsed.count(),
                                clock_->at.time_since_epoch().count(), clock_->boot_id));
}

Status Spool::StoreTime() {
  return Use([&](Database& database) { return WriteClock(database); });
}

Status Spool::PutRun(const StoredRun& run, const std::optional<State>& state) {
  return Change([&](Database& database) -> Status {
    SONDE_TRY(WriteRun(database, run));
    if (state) SONDE_TRY(WriteState(database, state->key, state->value));
    return ForgetRuns(database);
  });
}

Result<std::optional<StoredRun>> Spool::FindRun(const std::string& session) {
  return Use([&](Database& database) { return ReadRun(database, session); });
}

Result<std::vector<StoredRun>> Spool::RecordingRuns() {
  return Use([](Database& database) { return ReadRuns(database, "WHERE recording"); });
}

Result<std::vector<StoredRun>> Spool::OpenRuns(int64_t limit) {
  return Use([&](Database& database) {
    return ReadRuns(database, "WHERE own = 1 AND NOT closed ORDER BY id LIMIT ?", limit);
  });
}

Result<bool> Spool::HasRuns() {
  return Use([](Database& database) -> Result<bool> {
    SONDE_ASSIGN(const int64_t found, database.QueryInteger("SELECT 1 FROM runs LIMIT 1"));
    return found != 0;
  });
}

Status Spool::CloseRun(const std::string& session) {
  return Use([&](Database& database) {
    return Discard(database.Execute(
        "UPDATE runs SET closed = 1, resent = 0 WHERE session = ? AND (resent OR NOT closed)",
        session));
  });
}

Status Spool::Reconcile(const std::set<std::string>& listed) {
  return Change([&](Database& database) -> Status {
    SONDE_ASSIGN(const std::vector<StoredRun> open,
                 ReadRuns(database, "WHERE own = 0 AND NOT closed AND NOT recording"));
    for (const StoredRun& run : open) {
      if (listed.contains(run.order.session)) continue;
      SONDE_TRY(
          database.Execute("UPDATE runs SET closed = 1 WHERE session = ?", run.order.session));
    }
    SONDE_TRY(
        database.Execute("DELETE FROM losses WHERE told < ?", (elapsed() - kLossShown).count()));
    return Discard(
        database.Execute("UPDATE losses SET told = ? WHERE told IS NULL", elapsed().count()));
  });
}

Status Spool::PutState(std::string_view key, std::string_view value) {
  return Change([&](Database& database) -> Status {
    SONDE_TRY(WriteState(database, key, value));
    return WriteClock(database);
  });
}

Result<std::optional<std::string>> Spool::FindState(std::string_view key) {
  return Use([&](Database& database) { return ReadState(database, key); });
}

std::vector<std::string> Spool::Notices() {
  std::vector<std::string> notices;
  const Status read = Use([&](Database& database) -> Status {
    SONDE_ASSIGN(Statement row,
                 database.Query("SELECT reason, windows, runs FROM losses ORDER BY rowid"));
    while (true) {
      SONDE_ASSIGN(const bool found, row.Step());
      if (!found) return {};
      std::string count;
      if (row.Integer(2) != 0) {
        count = fmt::format("runs forgotten: {} (windows: {}): ", row.Integer(2), row.Integer(1));
      } else if (row.Integer(1) != 0) {
        count = fmt::format("windows {}: {}: ", FateOf(row.Text(0)), row.Integer(1));
      }
      notices.push_back(count.append(row.Text(0)));
    }
  });
  if (!damage_.empty()) notices.push_back(damage_);
  if (!read) notices.push_back(read.error().message);
  return notices;
}

Result<Spool::Usage> Spool::Measure() {
  return Use([&](Database& database) -> Result<Usage> {
    SONDE_ASSIGN(
        Statement row,
        database.Query("SELECT count(*), sum(length(cut)), (SELECT count(*) FROM windows), "
                       "(SELECT page_count * page_size FROM pragma_page_count, pragma_page_size) "
                       "FROM windows JOIN profiles ON window_id = id WHERE state IN (0, 3)"));
    SONDE_TRY(row.Step());
    return Usage{row.Integer(0), row.Integer(1), row.Integer(2), row.Integer(3)};
  });
}

}  // namespace sonde
