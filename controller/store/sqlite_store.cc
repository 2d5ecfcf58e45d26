#include "controller/store/sqlite_store.h"

#include <mutex>

#include "base/sqlite.h"
#include "controller/store/sqlite_schema.h"

namespace sonde {
namespace {

namespace schema = sqlite_schema;
using schema::ToColumn;

Result<std::string> ReadText(const Statement& row) { return std::string(row.Text(0)); }
Result<WallTime> ReadTime(const Statement& row) { return WallTime(Duration(row.Integer(0))); }

Error AsStoreError(const Error& error) {
  const bool passing = error.kind == ErrorKind::kUnavailable || error.kind == ErrorKind::kLimit;
  return {passing ? ErrorKind::kUnavailable : ErrorKind::kFailure,
          "the controller's database failed: " + error.message};
}

class SqliteStore final : public Store {
 public:
  explicit SqliteStore(Database database) : database_(std::move(database)) {}

  Result<std::string> SetOnce(std::string_view name, std::string_view value) override {
    std::optional<std::string> stored;
    SONDE_TRY(Write([&]() -> Status {
      SONDE_TRY(Execute("INSERT INTO settings VALUES (?, ?) ON CONFLICT DO NOTHING", name, value));
      SONDE_ASSIGN(stored, One(ReadText, "SELECT value FROM settings ", "WHERE name = ?", name));
      return {};
    }));
    return stored.value_or("");
  }

  Result<bool> AddToken(const TokenRecord& token) override {
    return Changes("INSERT INTO tokens VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING",
                   token.id, token.secret_hash, NameOf(token.role), token.name,
                   ToColumn(token.created));
  }

  Result<bool> HasToken(std::string_view id) override { return Exists("tokens WHERE id = ?", id); }

  Result<std::optional<TokenRecord>> FindToken(std::string_view secret_hash) override {
    return One(schema::ReadToken, schema::kSelectTokens, "WHERE secret_hash = ?", secret_hash);
  }

  Result<std::optional<std::string>> ConnectAgent(const Arrival& arrival) override {
    std::optional<std::string> id;
    SONDE_TRY(Write([&]() -> Status {
      if (!arrival.join_token_id.empty()) {
        SONDE_TRY(Execute(
            "INSERT INTO agents (id, secret_hash, join_token, enrolled) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (secret_hash) DO NOTHING",
            arrival.new_id, arrival.secret_hash, arrival.join_token_id, ToColumn(arrival.now)));
      }
      SONDE_ASSIGN(id, One(ReadText, "SELECT id FROM agents ", "WHERE secret_hash = ?",
                           arrival.secret_hash));
      if (!id) return {};
      const AgentFacts& facts = arrival.facts;
      SONDE_TRY(Execute(
          "UPDATE agents SET name = ?, labels = ?, release = ?, hostname = ?, kernel = ?,"
          " architecture = ?, samplers = ?, notices = ?, connection = ?, since = ?,"
          " embedded = ?, leftover = ?, durable = ?, boot = ?, process = ?, purged = 0 WHERE id = "
          "?",
          facts.name, Blob{ToColumn(facts.labels)}, facts.release, facts.hostname, facts.kernel,
          facts.architecture, Blob{ToColumn(facts.samplers)}, Blob{ToColumn(facts.notices)},
          arrival.connection, ToColumn(arrival.now), ToColumn(facts.embedded),
          ToColumn(facts.leftover), ToColumn(facts.durable), facts.boot_id, facts.process, *id));
      return Execute("INSERT OR REPLACE INTO boots VALUES (?, ?, ?)", *id, arrival.boot_id,
                     ToColumn(arrival.booted));
    }));
    return id;
  }

  Status DisconnectAgent(std::string_view id, std::string_view connection, WallTime now) override {
    return Execute("UPDATE agents SET connection = NULL, since = ? WHERE id = ? AND connection = ?",
                   ToColumn(now), id, connection);
  }

  Status DisconnectAbandonedAgents(WallTime now) override {
    return Execute("UPDATE agents SET connection = NULL, since = ? WHERE connection IS NOT NULL",
                   ToColumn(now));
  }

  Result<bool> IsAgentSecret(std::string_view secret_hash) override {
    return Exists("agents WHERE secret_hash = ?", secret_hash);
  }

  Result<std::optional<AgentRecord>> FindAgent(std::string_view id) override {
    return One(schema::ReadAgent, schema::kSelectAgents, "WHERE id = ? AND purged = 0", id);
  }

  Status PurgeEmbeddedAgents(WallTime before) override {
    const std::string gone =
        " WHERE embedded = 1 AND purged = 0 AND connection IS NULL AND since <= ?";
    const std::string unused =
        gone + " AND NOT EXISTS (SELECT 1 FROM runs WHERE agent = agents.id)";
    SONDE_ASSIGN(const bool any, Exists("agents" + gone + " LIMIT 1", ToColumn(before)));
    if (!any) return {};
    return Write([&]() -> Status {
      SONDE_TRY(Execute("DELETE FROM boots WHERE agent IN (SELECT id FROM agents" + unused + ")",
                        ToColumn(before)));
      SONDE_TRY(Execute("DELETE FROM agents" + unused, ToColumn(before)));
      return Execute(
          "UPDATE agents SET purged = 1, name = NULL, labels = NULL, release = NULL, hostname = "
          "NULL,"
          " kernel = NULL, architecture = NULL, samplers = NULL, notices = NULL, boot = NULL,"
          " process = NULL" +
              gone,
          ToColumn(before));
    });
  }

  Result<std::vector<AgentRecord>> ListAgents(int64_t position, int64_t limit) override {
    return All(schema::ReadAgent, schema::kSelectAgents,
               "WHERE position > ? AND purged = 0"
               " AND (embedded = 0 OR (connection IS NOT NULL AND leftover = 0))"
               " ORDER BY position LIMIT ?",
               position, limit);
  }

  Result<std::optional<WallTime>> FindBoot(std::string_view agent_id,
                                           std::string_view boot_id) override {
    return One(ReadTime, "SELECT booted FROM boots ", "WHERE agent = ? AND id = ?", agent_id,
               boot_id);
  }

  Result<bool> AddSession(const Session& session) override {
    const SessionRecord& record = session.record;
    const SessionRequest& request = record.request;
    bool added = false;
    SONDE_TRY(Write([&]() -> Status {
      SONDE_ASSIGN(
          added,
          Changes("INSERT INTO sessions (id, agents, target, target_value, kind, event, sampler,"
                  " stacks, hz, duration, upload_nodes, expires, created, created_by,"
                  " idempotency_key) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                  " ON CONFLICT (created_by, idempotency_key) DO NOTHING",
                  record.id, request.agents, request.target, request.target_value, request.kind,
                  request.event, request.sampler, request.stacks, request.hz,
                  ToColumn(request.duration), request.upload_nodes, ToColumn(request.expires),
                  ToColumn(record.created), record.created_by, record.idempotency_key));
      if (!added) return {};
      for (const RunRecord& run : session.runs) {
        SONDE_TRY(
            Execute("INSERT INTO runs (session, agent, agent_name, agent_labels, embedded, process,"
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
    return First(Sessions("WHERE s.id = ?", id));
  }

  Result<std::optional<Session>> FindSessionByKey(std::string_view created_by,
                                                  std::string_view key) override {
    return First(Sessions("WHERE s.created_by = ? AND s.idempotency_key = ?", created_by, key));
  }

  Result<std::vector<Session>> ListSessions(int64_t position, int64_t limit) override {
    return Sessions("WHERE s.position < ? ORDER BY s.position DESC LIMIT ?", position, limit);
  }

  Status CancelSession(std::string_view id) override {
    return Execute(
        "UPDATE sessions SET cancelled = 1 WHERE id = ?1"
        " AND EXISTS (SELECT 1 FROM runs WHERE session = ?1 AND ended = 0)",
        id);
  }

  Result<std::optional<SessionRun>> FindRun(std::string_view session_id,
                                            std::string_view agent_id) override {
    return One(schema::ReadSessionRun, schema::SelectSessionRuns(),
               "WHERE r.session = ? AND r.agent = ?", session_id, agent_id);
  }

  Result<std::vector<SessionRun>> ListUnfinishedRuns(std::string_view agent_id) override {
    return All(schema::ReadSessionRun, schema::SelectSessionRuns(),
               "WHERE r.agent = ? AND r.finished = 0 ORDER BY s.position", agent_id);
  }

  Result<std::vector<SessionRun>> ListRunsUnderWay() override {
    return All(schema::ReadSessionRun, schema::SelectSessionRuns(), "WHERE r.ended = 0");
  }

  Status ChangeRun(std::string_view session_id, std::string_view agent_id,
                   const RunChange& change) override {
    return Write([&] { return Apply(session_id, agent_id, change); });
  }

  Status CommitWindow(const WindowRecord& window, std::string_view profile,
                      const RunChange& change) override {
    return Write([&]() -> Status {
      SONDE_ASSIGN(const bool added,
                   Changes("INSERT INTO windows VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
                           " ON CONFLICT (agent, epoch, sequence) DO NOTHING",
                           window.id.agent_id, window.id.epoch, window.id.sequence,
                           window.session_id, ToColumn(window.start), ToColumn(window.end),
                           ToColumn(window.estimated), Blob{profile}));
      return added ? Apply(window.session_id, window.id.agent_id, change) : Status();
    });
  }

  Result<bool> HasWindow(const WindowId& id) override {
    return Exists("windows WHERE agent = ? AND epoch = ? AND sequence = ?", id.agent_id, id.epoch,
                  id.sequence);
  }

  Result<std::vector<WindowRecord>> ListWindows(std::string_view session_id,
                                                std::string_view agent_id) override {
    return All(schema::ReadWindow, schema::kSelectWindows,
               "WHERE session = ? AND agent = ? ORDER BY start_time, sequence", session_id,
               agent_id);
  }

  Result<std::optional<std::string>> ReadWindow(const WindowId& id) override {
    return One(ReadText, "SELECT profile FROM windows ",
               "WHERE agent = ? AND epoch = ? AND sequence = ?", id.agent_id, id.epoch,
               id.sequence);
  }

 private:
  template <typename T>
  using Reader = Result<T> (*)(const Statement&);

  template <typename T>
  Result<std::vector<T>> All(Reader<T> read, std::string_view select, std::string_view condition,
                             const auto&... args) {
    const std::lock_guard lock(mutex_);
    auto statement = database_.Query(std::string(select).append(condition), args...);
    if (!statement) return AsStoreError(statement.error());
    std::vector<T> rows;
    while (true) {
      const Result<bool> found = statement->Step();
      if (!found) return AsStoreError(found.error());
      if (!*found) return rows;
      SONDE_ASSIGN(T row, read(*statement));
      rows.push_back(std::move(row));
    }
  }

  template <typename T>
  static Result<std::optional<T>> First(Result<std::vector<T>> rows) {
    if (!rows) return rows.error();
    return rows->empty() ? std::optional<T>() : std::optional<T>(std::move(rows->front()));
  }

  template <typename T>
  Result<std::optional<T>> One(Reader<T> read, std::string_view select, std::string_view condition,
                               const auto&... args) {
    return First(All(read, select, condition, args...));
  }

  Result<bool> Exists(std::string_view rows, const auto&... args) {
    SONDE_ASSIGN(const auto found, One(ReadText, "SELECT 1 FROM ", rows, args...));
    return found.has_value();
  }

  // Runs `sql`, and tells whether it changed a row.
  Result<bool> Changes(std::string_view sql, const auto&... args) {
    const std::lock_guard lock(mutex_);
    const Result<int64_t> changed = database_.Execute(sql, args...);
    if (!changed) return AsStoreError(changed.error());
    return *changed > 0;
  }

  Status Execute(std::string_view sql, const auto&... args) {
    SONDE_TRY(Changes(sql, args...));
    return {};
  }

  Status Write(const std::function<Status()>& body) {
    const std::lock_guard lock(mutex_);
    Status inner;
    Status outer = database_.Transaction([&] { return inner = body(); });
    if (!inner) return inner;
    return outer ? outer : AsStoreError(outer.error());
  }

  Result<std::vector<Session>> Sessions(std::string_view condition, const auto&... args) {
    const std::lock_guard lock(mutex_);
    SONDE_ASSIGN(auto records,
                 All(schema::ReadSession, schema::SelectSessions(), condition, args...));
    std::vector<Session> sessions;
    for (SessionRecord& record : records) {
      SONDE_ASSIGN(auto runs, All(schema::ReadRun, schema::SelectRuns(),
                                  "WHERE r.session = ? ORDER BY r.agent_name, r.agent", record.id));
      sessions.push_back({std::move(record), std::move(runs)});
    }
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
    return Execute(
        "UPDATE runs SET state = ?, ended = ?, reason = ?, started = ?, finished = ?, matched = ?,"
        " sampler = ?, windows_recorded = ?, windows_committed = ?, summary = ?, truncated = ?,"
        " covered = ?, overlaps = ? WHERE session = ? AND agent = ?",
        NameOf(progress.state), ToColumn(HasEnded(progress.state)), progress.reason,
        ToColumn(progress.started), ToColumn(progress.finished), ToColumn(progress.matched),
        progress.sampler, progress.windows_recorded, progress.windows_committed,
        Blob{progress.summary}, progress.truncated, ToColumn(progress.covered),
        Blob{ToColumn(progress.overlaps)}, session_id, agent_id);
  }

  // Recursive, so that a transaction can be made of single statements that each take it.
  std::recursive_mutex mutex_;
  Database database_;
};

}  // namespace

Result<std::unique_ptr<Store>> OpenSqliteStore(const std::string& path) {
  SONDE_ASSIGN(Database database, Database::Open(path));
  SONDE_TRY(schema::Migrate(database).Within("cannot use " + path));
  return std::make_unique<SqliteStore>(std::move(database));
}

}  // namespace sonde
