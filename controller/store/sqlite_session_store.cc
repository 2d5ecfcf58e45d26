#include "base/text.h"
#include "controller/store/session_store.h"
#include "controller/store/sqlite_connection.h"
#include "controller/store/sqlite_topics.h"

namespace sonde {
namespace {

constexpr std::string_view kSessionColumns =
    "s.position, s.id, s.agents, s.target, s.target_value, s.kind, s.event, s.sampler, s.stacks,"
    " s.hz, s.duration, s.upload_nodes, s.expires, s.created, s.created_by, s.idempotency_key,"
    " s.cancelled";
constexpr std::string_view kRunColumns =
    "r.agent, r.agent_name, r.agent_labels, r.state, r.reason, r.started, r.finished, r.matched,"
    " r.sampler, r.windows_recorded, r.windows_committed, r.summary, r.truncated,"
    " r.covered, r.overlaps, a.connection IS NOT NULL, a.since, r.embedded, r.process, "
    "r.embedded_peers";

SessionRecord SessionIn(Columns& in) {
  return {.position = in.Integer(),
          .id = in.Text(),
          .request = {.agents = in.Optional(&Columns::Text),
                      .target = in.Text(),
                      .target_value = in.Text(),
                      .kind = in.Text(),
                      .event = in.Text(),
                      .sampler = in.Text(),
                      .stacks = in.Text(),
                      .hz = in.Integer(),
                      .duration = in.Span(),
                      .upload_nodes = in.Integer(),
                      .expires = in.Optional(&Columns::Span)},
          .created = in.Time(),
          .created_by = in.Text(),
          .idempotency_key = in.Optional(&Columns::Text),
          .cancelled = in.Flag()};
}

Result<RunRecord> RunIn(Columns& in) {
  RunRecord run{.agent_id = in.Text(), .agent_name = in.Text(), .agent_labels = in.Labels()};
  const std::string name = in.Text();
  const std::optional<RunState> state = ParseRunState(name);
  if (!state) return Fail("a run has the unknown state {}", Quote(name));
  run.progress = {.state = *state,
                  .reason = in.Text(),
                  .started = in.Optional(&Columns::Time),
                  .finished = in.Flag(),
                  .matched = in.Optional(&Columns::Flag),
                  .sampler = in.Text(),
                  .windows_recorded = in.Integer(),
                  .windows_committed = in.Integer(),
                  .summary = in.Text(),
                  .truncated = in.Integer(),
                  .covered = in.Span(),
                  .overlaps = in.Labels()};
  run.presence = {.online = in.Flag(), .since = in.Time()};
  run.embedded = in.Flag();
  run.process = in.Text();
  run.embedded_peers = in.List();
  return run;
}

const std::string& SelectSessions() {
  static const std::string kSql = fmt::format("SELECT {} FROM sessions s ", kSessionColumns);
  return kSql;
}

Result<SessionRecord> ReadSession(const Statement& row) {
  Columns in(row);
  return SessionIn(in);
}

const std::string& SelectRuns() {
  static const std::string kSql =
      fmt::format("SELECT {} FROM runs r JOIN agents a ON a.id = r.agent ", kRunColumns);
  return kSql;
}

Result<RunRecord> ReadRun(const Statement& row) {
  Columns in(row);
  return RunIn(in);
}

const std::string& SelectSessionRuns() {
  // CROSS JOIN fixes the order, so that no query walks the whole history of sessions.
  static const std::string kSql = fmt::format(
      "SELECT {}, {} FROM runs r CROSS JOIN sessions s ON s.id = r.session"
      " CROSS JOIN agents a ON a.id = r.agent ",
      kSessionColumns, kRunColumns);
  return kSql;
}

Result<SessionRun> ReadSessionRun(const Statement& row) {
  Columns in(row);
  SessionRun both{.session = SessionIn(in)};
  SONDE_ASSIGN(both.run, RunIn(in));
  return both;
}

class SqliteSessionStore final : public SessionStore {
 public:
  explicit SqliteSessionStore(SqliteConnection& db) : db_(db) {}

  Result<bool> AddSession(const Session& session) override {
    const SessionRecord& record = session.record;
    const SessionRequest& request = record.request;
    bool added = false;
    SONDE_TRY(db_.Write([&]() -> Status {
      SONDE_ASSIGN(
          added, db_.Changes(
                     "INSERT INTO sessions (id, agents, target, target_value, kind, event, sampler,"
                     " stacks, hz, duration, upload_nodes, expires, created, created_by,"
                     " idempotency_key) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                     " ON CONFLICT (created_by, idempotency_key) DO NOTHING",
                     record.id, request.agents, request.target, request.target_value, request.kind,
                     request.event, request.sampler, request.stacks, request.hz,
                     ToColumn(request.duration), request.upload_nodes, ToColumn(request.expires),
                     ToColumn(record.created), record.created_by, record.idempotency_key));
      if (!added) return {};
      for (const RunRecord& run : session.runs) {
        SONDE_TRY(db_.Execute(
            "INSERT INTO runs (session, agent, agent_name, agent_labels, embedded, process,"
            " embedded_peers) VALUES (?, ?, ?, ?, ?, ?, ?)",
            record.id, run.agent_id, run.agent_name, Blob{ToColumn(run.agent_labels)},
            ToColumn(run.embedded), run.process, Blob{ToColumn(run.embedded_peers)}));
        SONDE_TRY(SetProgress(record.id, run.agent_id, run.progress));
      }
      return {};
    }));
    return added;
  }

  Result<std::optional<Session>> FindSession(std::string_view id) override {
    return db_.First(Sessions("WHERE s.id = ?", id));
  }

  Result<std::optional<Session>> FindSessionByKey(std::string_view created_by,
                                                  std::string_view key) override {
    return db_.First(Sessions("WHERE s.created_by = ? AND s.idempotency_key = ?", created_by, key));
  }

  Result<std::vector<Session>> ListSessions(int64_t position, int64_t limit) override {
    return Sessions("WHERE s.position < ? ORDER BY s.position DESC LIMIT ?", position, limit);
  }

  Status CancelSession(std::string_view id) override {
    return db_.Execute(
        "UPDATE sessions SET cancelled = 1 WHERE id = ?1"
        " AND EXISTS (SELECT 1 FROM runs WHERE session = ?1 AND ended = 0)",
        id);
  }

  Result<std::optional<SessionRun>> FindRun(std::string_view session_id,
                                            std::string_view agent_id) override {
    return db_.One(ReadSessionRun, SelectSessionRuns(), "WHERE r.session = ? AND r.agent = ?",
                   session_id, agent_id);
  }

  Result<std::vector<SessionRun>> ListUnfinishedRuns(std::string_view agent_id) override {
    return db_.All(ReadSessionRun, SelectSessionRuns(),
                   "WHERE r.agent = ? AND r.finished = 0 ORDER BY s.position", agent_id);
  }

  Result<std::vector<SessionRun>> ListRunsUnderWay() override {
    return db_.All(ReadSessionRun, SelectSessionRuns(), "WHERE r.ended = 0");
  }

  Status ChangeRun(std::string_view session_id, std::string_view agent_id,
                   const RunChange& change) override {
    return db_.Write([&] { return Apply(session_id, agent_id, change); });
  }

 private:
  Result<std::vector<Session>> Sessions(std::string_view condition, const auto&... args) {
    std::vector<Session> sessions;
    SONDE_TRY(db_.Read([&]() -> Status {
      SONDE_ASSIGN(auto records, db_.All(ReadSession, SelectSessions(), condition, args...));
      for (SessionRecord& record : records) {
        SONDE_ASSIGN(auto runs,
                     db_.All(ReadRun, SelectRuns(),
                             "WHERE r.session = ? ORDER BY r.agent_name, r.agent", record.id));
        sessions.push_back({std::move(record), std::move(runs)});
      }
      return {};
    }));
    return sessions;
  }

  Status Apply(std::string_view session_id, std::string_view agent_id, const RunChange& change) {
    SONDE_ASSIGN(const auto found, FindRun(session_id, agent_id));
    if (!found) return {};
    SONDE_ASSIGN(const RunProgress next, change(found->session, found->run));
    return next == found->run.progress ? Status() : SetProgress(session_id, agent_id, next);
  }

  Status SetProgress(std::string_view session_id, std::string_view agent_id,
                     const RunProgress& progress) {
    return db_.Execute(
        "UPDATE runs SET state = ?, ended = ?, reason = ?, started = ?, finished = ?, matched = ?,"
        " sampler = ?, windows_recorded = ?, windows_committed = ?, summary = ?, truncated = ?,"
        " covered = ?, overlaps = ? WHERE session = ? AND agent = ?",
        NameOf(progress.state), ToColumn(HasEnded(progress.state)), progress.reason,
        ToColumn(progress.started), ToColumn(progress.finished), ToColumn(progress.matched),
        progress.sampler, progress.windows_recorded, progress.windows_committed,
        Blob{progress.summary}, progress.truncated, ToColumn(progress.covered),
        Blob{ToColumn(progress.overlaps)}, session_id, agent_id);
  }

  SqliteConnection& db_;
};

}  // namespace

std::unique_ptr<SessionStore> MakeSqliteSessionStore(SqliteConnection& db) {
  return std::make_unique<SqliteSessionStore>(db);
}

}  // namespace sonde
