// The part of Spool that knows which windows the controller has.
#include "agent/spool/tables.h"

namespace sonde {
namespace {

using namespace spool_tables;

// Applies `change` to the window `id`, which is parameters 1 and 2.
Status Update(Database& database, link::UploadId id, const std::string& change) {
  return Discard(database.Execute(change + " epoch = ?1 AND sequence = ?2", Signed(id.epoch),
                                  Signed(id.sequence)));
}

Result<link::RunReport> ReportOf(Database& database, const StoredRun& run) {
  link::RunReport report = run.report;
  const bool ended = report.end != link::RunEnd::kNone;
  report.phase = ended ? link::RunPhase::kFinished : link::RunPhase::kRecording;
  SONDE_ASSIGN(report.origin, OriginOf(database, run));
  return report;
}

}  // namespace

Spool::Upload Spool::OldestPending() {
  return Use([](Database& database) {
    return ReadUpload(database, "WHERE state IN (0, 3) ORDER BY id LIMIT 1");
  });
}

Spool::Upload Spool::OldestPending(const std::string& session) {
  return Use([&](Database& database) {
    return ReadUpload(database, "WHERE session = ? AND state IN (0, 3) ORDER BY id LIMIT 1",
                      session);
  });
}

Spool::Upload Spool::FreshPending() {
  return Use([](Database& database) {
    return ReadUpload(
        database,
        "WHERE state = 0 AND session = (SELECT session FROM runs WHERE NOT closed "
        "AND EXISTS (SELECT 1 FROM windows WHERE session = runs.session AND state = 0) "
        "ORDER BY own, id DESC LIMIT 1) ORDER BY id LIMIT 1");
  });
}

Spool::Upload Spool::FindPending(link::UploadId id) {
  return Use([&](Database& database) {
    return ReadUpload(database, "WHERE epoch = ? AND sequence = ? AND state IN (0, 3)",
                      Signed(id.epoch), Signed(id.sequence));
  });
}

Spool::Upload Spool::LastCommitted(int64_t skipped) {
  return Use([&](Database& database) {
    return ReadUpload(database, "WHERE +state = 1 ORDER BY acknowledged DESC LIMIT 1 OFFSET ?",
                      skipped);
  });
}

Spool::Upload Spool::NextOfRun(const std::string& session, link::UploadId after, bool all) {
  return Use([&](Database& database) {
    return ReadUpload(database,
                      "WHERE session = ? AND (epoch, sequence) > (?, ?) AND "
                      "(state IN (0, 3) OR state = 1 AND ?) ORDER BY epoch, sequence LIMIT 1",
                      session, Signed(after.epoch), Signed(after.sequence), int64_t{all});
  });
}

Result<bool> Spool::HasPending() {
  return Use([](Database& database) -> Result<bool> {
    SONDE_ASSIGN(const int64_t found,
                 database.QueryInteger("SELECT 1 FROM windows WHERE state IN (0, 3) LIMIT 1"));
    return found != 0;
  });
}

Result<bool> Spool::HasPending(const std::string& session) {
  return Use([&](Database& database) -> Result<bool> {
    SONDE_ASSIGN(const int64_t found,
                 database.QueryInteger(
                     "SELECT 1 FROM windows WHERE session = ? AND state IN (0, 3)", session));
    return found != 0;
  });
}

Result<bool> Spool::IsDoubted(link::UploadId id) {
  return Use([&](Database& database) -> Result<bool> {
    SONDE_ASSIGN(const int64_t state,
                 database.QueryInteger("SELECT state FROM windows WHERE epoch = ? AND sequence = ?",
                                       Signed(id.epoch), Signed(id.sequence)));
    return state == 3;
  });
}

Status Spool::MarkCommitted(link::UploadId id) {
  // One that was only in doubt keeps its place, since the controller has had it all along.
  return Use([&](Database& database) {
    return Update(database, id,
                  "UPDATE windows SET state = 1, acknowledged = iif(state = 0, "
                  "(SELECT max(acknowledged) + 1 FROM windows), acknowledged) WHERE");
  });
}

Result<bool> Spool::MarkRejected(link::UploadId id, const Loss& loss) {
  bool lost = false;
  SONDE_TRY(Change([&](Database& database) -> Status {
    SONDE_ASSIGN(
        const int64_t had,
        database.QueryInteger("SELECT acknowledged FROM windows WHERE epoch = ? AND sequence = ?",
                              Signed(id.epoch), Signed(id.sequence)));
    lost = had == 0;
    if (lost) {
      SONDE_TRY(RecordLoss(database, loss));
      return Update(database, id, "UPDATE windows SET state = 2 WHERE");
    }
    return Discard(database.Execute(
        "UPDATE windows SET state = 2 WHERE session = ? AND acknowledged != 0", loss.session));
  }));
  return lost;
}

Status Spool::DoubtCommitted() {
  return Use([](Database& database) {
    return Discard(database.Execute("UPDATE windows SET state = 3 WHERE state = 1"));
  });
}

Status Spool::MarkMissing(link::UploadId id) {
  return Change([&](Database& database) -> Status {
    SONDE_TRY(Update(database, id, "UPDATE windows SET state = 0 WHERE"));
    return Discard(
        database.Execute("UPDATE runs SET resent = 1 WHERE session = "
                         "(SELECT session FROM windows WHERE epoch = ? AND sequence = ?)",
                         Signed(id.epoch), Signed(id.sequence)));
  });
}

Result<std::vector<link::RunReport>> Spool::ResentReports() {
  return Use([](Database& database) -> Result<std::vector<link::RunReport>> {
    SONDE_ASSIGN(const std::vector<StoredRun> runs,
                 ReadRuns(database,
                          "WHERE resent AND closed AND NOT recording AND NOT EXISTS (SELECT 1 FROM "
                          "windows WHERE session = runs.session AND state IN (0, 3)) LIMIT 64"));
    std::vector<link::RunReport> reports;
    for (const StoredRun& run : runs) {
      SONDE_ASSIGN(link::RunReport report, ReportOf(database, run));
      SONDE_ASSIGN(
          const int64_t kept,
          database.QueryInteger("SELECT count(*) FROM windows WHERE session = ?", report.session));
      if (report.loss.empty() && kept < report.windows) {
        report.loss = "the controller was restored from a backup, and the spool no longer had it";
      }
      reports.push_back(std::move(report));
    }
    return reports;
  });
}

Result<std::vector<link::RunReport>> Spool::UndeliveredReports(bool all) {
  return Use([&](Database& database) -> Result<std::vector<link::RunReport>> {
    SONDE_ASSIGN(
        const std::vector<StoredRun> runs,
        ReadRuns(database,
                 "WHERE resent OR NOT closed OR EXISTS (SELECT 1 FROM windows WHERE session "
                 "= runs.session AND (state IN (0, 3) OR state = 1 AND ?)) ORDER BY id",
                 int64_t{all}));
    std::vector<link::RunReport> reports;
    for (const StoredRun& run : runs) {
      SONDE_ASSIGN(reports.emplace_back(), ReportOf(database, run));
    }
    return reports;
  });
}

Result<Spool::Tree> Spool::ReadTree(link::UploadId id) {
  return Use([&](Database& database) -> Result<Tree> {
    SONDE_ASSIGN(
        Statement row,
        database.Query("SELECT coalesce(tree, cut), tree IS NULL FROM windows JOIN profiles "
                       "ON window_id = id WHERE epoch = ? AND sequence = ?",
                       Signed(id.epoch), Signed(id.sequence)));
    SONDE_ASSIGN(const bool found, row.Step());
    if (!found) return Fail(ErrorKind::kNotFound, "the window is no longer there");
    return Tree{std::string(row.Text(0)), row.Integer(1) != 0};
  });
}

}  // namespace sonde
