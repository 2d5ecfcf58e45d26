// The part of Spool that adds windows, and keeps to the quota and the age limit.
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "agent/spool/export_mark.h"
#include "agent/spool/tables.h"

namespace sonde {
namespace {

using namespace spool_tables;

// For the journal between checkpoints, its index, and the rows and part-filled pages of a commit.
constexpr int64_t kOverheadBytes = int64_t{384} << 10;
// A run's record takes under a kilobyte, so those without windows get an eighth of the quota.
constexpr int64_t kQuotaPerBareRun = 8192;
constexpr int64_t kMaxBareRuns = 10'000;

Result<int64_t> UsedBytes(Database& database) {
  return database.QueryInteger(
      "SELECT (page_count - freelist_count) * page_size "
      "FROM pragma_page_count, pragma_freelist_count, pragma_page_size");
}

// A commit that fits the journal and not the file could never be checkpointed, and would leave no
// room even to mark or delete a window.
Status CheckFreeSpace(const std::string& path, uint64_t bytes) {
  struct statvfs disk {};
  if (statvfs(path.c_str(), &disk) != 0 || disk.f_blocks == 0) return {};  // There is no telling.
  if (disk.f_bavail * disk.f_frsize >= bytes) return {};
  return Fail(ErrorKind::kLimit, "the disk is full");
}

int64_t SizeOf(const std::string& path) {
  struct stat file {};
  return stat(path.c_str(), &file) == 0 ? file.st_size : 0;
}

// Deletes the oldest window that meets `condition`. False if there is none. `reason` is for one
// that has never left the spool.
Result<bool> EvictOldest(Database& database, const std::string& condition,
                         const std::string& reason, const ExportMark& exported,
                         std::vector<Spool::Loss>& losses) {
  SONDE_ASSIGN(Statement row,
               database.Query(
                   "SELECT id, session, epoch, sequence, state, acknowledged FROM windows WHERE " +
                   condition + " ORDER BY id LIMIT 1"));
  SONDE_ASSIGN(const bool found, row.Step());
  if (!found) return false;
  const int64_t id = row.Integer(0);
  const link::UploadId upload{static_cast<uint64_t>(row.Integer(2)),
                              static_cast<uint64_t>(row.Integer(3))};
  std::string_view why = reason;
  // An export leaves out what was acknowledged at the time.
  if (row.Integer(5) == 0 && exported.Covers(row.Text(1), upload)) why = kExportedReason;
  if (row.Integer(4) == 3) why = kDoubtedReason;
  losses.push_back({std::string(row.Text(1)), std::string(why)});
  SONDE_TRY(RecordLoss(database, losses.back()));
  SONDE_TRY(database.Execute("DELETE FROM windows WHERE id = ?", id));
  return true;
}

}  // namespace

std::string_view Spool::Remedy() const {
  if (path_ == ":memory:") return "give it a data folder";
  return neighbours_ ? "raise the quota that its processes share" : "raise --spool-mib";
}

Status Spool::Refuse(const Error& error) {
  // On a full disk this may fail too. The run's report still tells.
  if (database_ && error.kind == ErrorKind::kLimit)
    (void)CountLoss(*database_, error.message, 1, 0);
  return error;
}

bool Spool::DeleteDamaged() const {
  unlink((path_ + ".damaged-wal").c_str());
  return unlink((path_ + ".damaged").c_str()) == 0;
}

bool Spool::FreeDisk(Database& database) const {
  if (DeleteDamaged()) return true;
  // The journal first, since deleting takes room in it.
  (void)Shrink(database);
  return database.Execute("DELETE FROM windows WHERE state IN (1, 2)") && Shrink(database);
}

Status Spool::ForgetRuns(Database& database) const {
  const int64_t kept = std::min(quota_ / kQuotaPerBareRun, kMaxBareRuns);
  SONDE_ASSIGN(const int64_t all, database.QueryInteger("SELECT count(*) FROM runs"));
  if (all <= kept) return {};
  // A forgotten run of the controller's would be reported wrongly, so those of plans go first.
  SONDE_ASSIGN(const std::vector<StoredRun> excess,
               ReadRuns(database,
                        "WHERE id IN (SELECT id FROM runs WHERE NOT recording AND NOT EXISTS "
                        "(SELECT 1 FROM windows WHERE session = runs.session) "
                        "ORDER BY closed, own, id DESC LIMIT -1 OFFSET ?)",
                        kept));
  for (const StoredRun& run : excess) {
    SONDE_TRY(database.Execute("DELETE FROM runs WHERE session = ?", run.order.session));
    if (run.closed || run.report.loss == kExportedReason) continue;
    SONDE_TRY(CountLoss(database, fmt::format("too many runs awaited a controller; {}", Remedy()),
                        run.report.windows, 1));
  }
  return {};
}

Status Spool::MakeRoom(Database& database, int64_t most, int64_t most_with_settled) {
  const std::string reason = fmt::format(
      "the spool was full ({} MiB) before it could be uploaded; {}", quota_ >> 20, Remedy());
  const int64_t damaged = SizeOf(path_ + ".damaged") + SizeOf(path_ + ".damaged-wal");
  std::vector<Loss> losses;
  std::optional<ExportMark> exported;
  SONDE_TRY(database.Transaction([&]() -> Status {
    SONDE_ASSIGN(int64_t used, UsedBytes(database));
    if (damaged != 0 && used + damaged > most) DeleteDamaged();
    while (used > std::min(most, most_with_settled)) {
      SONDE_ASSIGN(const int64_t settled,
                   database.Execute("DELETE FROM windows WHERE id = (SELECT id FROM windows "
                                    "WHERE state IN (1, 2) ORDER BY id LIMIT 1)"));
      if (settled == 0) {
        if (used <= most) break;
        if (!exported) exported = ExportMark::Read(path_);
        SONDE_ASSIGN(const bool evicted, EvictOldest(database, "true", reason, *exported, losses));
        if (!evicted) break;
      }
      SONDE_ASSIGN(used, UsedBytes(database));
    }
    return {};
  }));
  losses_.insert(losses_.end(), losses.begin(), losses.end());
  return Shrink(database);
}

Result<std::optional<Duration>> Spool::Expire(Duration max_age) {
  const std::string reason = fmt::format(
      "it was not uploaded within the age limit of {}; raise --spool-age", FormatDuration(max_age));
  const std::string old = fmt::format("added <= {}", (elapsed() - max_age).count());
  return Use([&](Database& database) -> Result<std::optional<Duration>> {
    SONDE_ASSIGN(const int64_t any, database.QueryInteger("SELECT 1 FROM windows WHERE " + old));
    if (any != 0) {
      std::vector<Loss> losses;
      const ExportMark exported = ExportMark::Read(path_);
      SONDE_TRY(database.Transaction([&]() -> Status {
        SONDE_TRY(database.Execute("DELETE FROM windows WHERE state IN (1, 2) AND " + old));
        for (bool more = true; more;) {
          SONDE_ASSIGN(more, EvictOldest(database, old, reason, exported, losses));
        }
        return {};
      }));
      losses_.insert(losses_.end(), losses.begin(), losses.end());
      SONDE_TRY(Shrink(database));
    }
    SONDE_ASSIGN(Statement row, database.Query("SELECT min(added) FROM windows"));
    SONDE_TRY(row.Step());
    if (row.IsNull(0)) return std::nullopt;
    return max_age - (elapsed() - Duration(row.Integer(0)));
  });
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
    return Refuse(Fail(ErrorKind::kLimit, "a window does not fit the spool; {}", Remedy()));
  }
  const bool this_boot = clock_ && clock_->boot_id == run.boot_id;
  const Duration added =
      elapsed() + (this_boot ? std::max(window.end - clock_->at, Duration(0)) : Duration(0));
  const Status stored = Use([&](Database& database) -> Status {
    const size_t earlier_losses = losses_.size();
    const auto insert = [&]() -> Status {
      StoredRun updated = run;
      for (const Loss& loss : std::span(losses_).subspan(earlier_losses)) {
        if (loss.reason == kExportedReason && !updated.report.loss.empty()) continue;
        if (loss.session == run.order.session) updated.report.loss = loss.reason;
      }
      SONDE_TRY(WriteRun(database, updated));
      SONDE_TRY(database.Execute(
          "INSERT INTO windows (epoch, sequence, session, boot_start, boot_end, wall_start, added) "
          "VALUES (?, ?, ?, ?, ?, ?, ?)",
          Signed(id.epoch), Signed(id.sequence), run.order.session,
          window.start.time_since_epoch().count(), window.end.time_since_epoch().count(),
          window.wall_start.time_since_epoch().count(), added.count()));
      SONDE_TRY(database.Execute("INSERT INTO profiles VALUES (last_insert_rowid(), ?, ?)",
                                 Blob{window.cut}, tree));
      return WriteClock(database);
    };
    SONDE_TRY(MakeRoom(database, quota - room_for(bytes), share));
    SONDE_TRY(CheckFreeSpace(path_, room_for(bytes)));
    SONDE_TRY(database.Transaction(insert));
    // The window is safe whether or not the journal can be given back.
    if (neighbours_) (void)Shrink(database);
    return {};
  });
  return stored ? stored : Refuse(stored.error());
}

}  // namespace sonde
