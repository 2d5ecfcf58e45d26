// The spool's schema and rows. Only for the files that implement Spool.
//
// windows.state is 0 while pending, 1 once committed, 2 once rejected, and 3 while in doubt: it was
// committed by a controller that has since lost some.
#pragma once

#include "agent/spool/spool.h"

namespace sonde {
namespace spool_tables {

// The reason for evicting a window in doubt.
inline constexpr std::string_view kDoubtedReason =
    "the controller had acknowledged it, but was restored from a backup, and the spool dropped it "
    "before it could ask again";

inline int64_t Signed(uint64_t value) { return static_cast<int64_t>(value); }

template <typename T>
Status Discard(const Result<T>& result) {
  return result ? Status() : result.error();
}

Status Migrate(Database& database);
// Fails unless Migrate would have nothing to do.
Status CheckFormat(Database& database);

// Gives free pages and the journal back to the file system.
inline Status Shrink(Database& database) {
  return database.ExecuteScript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)");
}

Result<std::vector<StoredRun>> RunsOf(Result<Statement> rows);

template <typename... Args>
Result<std::vector<StoredRun>> ReadRuns(Database& database, const std::string& condition,
                                        const Args&... args) {
  return RunsOf(database.Query(
      "SELECT boot_id, wanted, report, origin, closed FROM runs " + condition, args...));
}

Result<std::optional<StoredRun>> ReadRun(Database& database, std::string_view session);
Status WriteRun(Database& database, const StoredRun& run);
// The stored one, or for a run of format 1 one that starts with its oldest window.
Result<link::Origin> OriginOf(Database& database, const StoredRun& run);

Result<std::optional<link::Chunk>> UploadOf(Database& database, Result<Statement> rows);

// The first window that `condition` gives.
template <typename... Args>
Result<std::optional<link::Chunk>> ReadUpload(Database& database, const std::string& condition,
                                              const Args&... args) {
  return UploadOf(database,
                  database.Query("SELECT epoch, sequence, session, boot_start, boot_end, "
                                 "wall_start, cut FROM windows JOIN profiles ON window_id = id "
                                 "WHERE id = (SELECT id FROM windows " +
                                     condition + ")",
                                 args...));
}

Status WriteState(Database& database, std::string_view key, std::string_view value);
Result<std::optional<std::string>> ReadState(Database& database, std::string_view key);

// Adds to the counts that Spool::Notices shows.
Status CountLoss(Database& database, std::string_view reason, int64_t windows, int64_t runs);
// Counts one window, and gives its run the reason.
Status RecordLoss(Database& database, const Spool::Loss& loss);

}  // namespace spool_tables

template <typename Body>
auto Spool::Use(const Body& body) -> decltype(body(std::declval<Database&>())) {
  if (!database_) SONDE_TRY(Recover().Within("cannot use the spool"));
  auto result = body(database_.value());
  for (int attempt = 0; attempt < 2 && !result && !inspecting_; ++attempt) {
    if (result.error().kind != ErrorKind::kLimit || !FreeDisk(database_.value())) break;
    result = body(database_.value());
  }
  if (result) return result;
  if (result.error().kind == ErrorKind::kInvalid && !inspecting_)
    SONDE_TRY(Replace(result.error()));
  return result.error().Within("cannot use the spool");
}

template <typename Body>
Status Spool::Change(const Body& body) {
  return Use(
      [&](Database& database) { return database.Transaction([&] { return body(database); }); });
}

}  // namespace sonde
