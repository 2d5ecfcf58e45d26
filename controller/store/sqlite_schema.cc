#include "controller/store/sqlite_schema.h"

#include <array>

#include "base/byte_reader.h"
#include "base/text.h"

namespace sonde::sqlite_schema {
namespace {

constexpr int32_t kApplicationId = 0x536e6443;  // "SndC"

// Times and durations are nanoseconds. A list is a blob of strings, each after its size in four
// bytes; labels are a list of keys and values in turn. A released step never changes.
constexpr std::array<std::string_view, 2> kMigrations = {R"sql(
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE tokens (
  id TEXT PRIMARY KEY,
  secret_hash TEXT NOT NULL UNIQUE,
  role TEXT NOT NULL,
  name TEXT NOT NULL,
  created INTEGER NOT NULL);

CREATE TABLE agents (
  position INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  secret_hash TEXT NOT NULL UNIQUE,
  join_token TEXT NOT NULL,
  enrolled INTEGER NOT NULL,
  name TEXT, labels BLOB, release TEXT, hostname TEXT, kernel TEXT, architecture TEXT,
  samplers BLOB, notices BLOB,
  connection TEXT,
  since INTEGER);

CREATE TABLE boots (
  agent TEXT NOT NULL REFERENCES agents (id),
  id TEXT NOT NULL,
  booted INTEGER NOT NULL,
  PRIMARY KEY (agent, id));

CREATE TABLE sessions (
  position INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  agents TEXT,
  target TEXT NOT NULL, target_value TEXT NOT NULL,
  kind TEXT NOT NULL, event TEXT NOT NULL, sampler TEXT NOT NULL, stacks TEXT NOT NULL,
  hz INTEGER NOT NULL, duration INTEGER NOT NULL, upload_nodes INTEGER NOT NULL,
  expires INTEGER,
  created INTEGER NOT NULL,
  created_by TEXT NOT NULL,
  idempotency_key TEXT,
  cancelled INTEGER NOT NULL DEFAULT 0,
  UNIQUE (created_by, idempotency_key));

CREATE TABLE runs (
  session TEXT NOT NULL REFERENCES sessions (id),
  agent TEXT NOT NULL REFERENCES agents (id),
  agent_name TEXT NOT NULL,
  agent_labels BLOB NOT NULL,
  state TEXT, ended INTEGER, reason TEXT, started INTEGER, finished INTEGER, matched INTEGER,
  sampler TEXT, windows_recorded INTEGER, windows_committed INTEGER, summary BLOB,
  truncated INTEGER,
  PRIMARY KEY (session, agent));
CREATE INDEX unfinished_runs ON runs (agent) WHERE finished = 0;
CREATE INDEX runs_under_way ON runs (session) WHERE ended = 0;

CREATE TABLE windows (
  agent TEXT NOT NULL,
  epoch INTEGER NOT NULL,
  sequence INTEGER NOT NULL,
  session TEXT NOT NULL,
  start_time INTEGER NOT NULL,
  end_time INTEGER NOT NULL,
  estimated INTEGER NOT NULL,
  profile BLOB NOT NULL,
  PRIMARY KEY (agent, epoch, sequence),
  FOREIGN KEY (session, agent) REFERENCES runs (session, agent));
CREATE INDEX windows_of_runs ON windows (session, agent, start_time);
)sql",
                                                         R"sql(
ALTER TABLE agents ADD COLUMN embedded INTEGER NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN leftover INTEGER NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN durable INTEGER NOT NULL DEFAULT 1;
ALTER TABLE agents ADD COLUMN purged INTEGER NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN boot TEXT;
ALTER TABLE agents ADD COLUMN process TEXT;
CREATE INDEX present_agents ON agents (position) WHERE purged = 0;
CREATE INDEX gone_agents ON agents (since) WHERE embedded = 1 AND purged = 0 AND connection IS NULL;

ALTER TABLE runs ADD COLUMN embedded INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN process TEXT;
ALTER TABLE runs ADD COLUMN embedded_peers BLOB;
ALTER TABLE runs ADD COLUMN covered INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN overlaps BLOB;
CREATE INDEX runs_of_agents ON runs (agent);
)sql"};

constexpr std::string_view kSessionColumns =
    "s.position, s.id, s.agents, s.target, s.target_value, s.kind, s.event, s.sampler, s.stacks,"
    " s.hz, s.duration, s.upload_nodes, s.expires, s.created, s.created_by, s.idempotency_key,"
    " s.cancelled";
constexpr std::string_view kRunColumns =
    "r.agent, r.agent_name, r.agent_labels, r.state, r.reason, r.started, r.finished, r.matched,"
    " r.sampler, r.windows_recorded, r.windows_committed, r.summary, r.truncated,"
    " r.covered, r.overlaps, a.connection IS NOT NULL, a.since, r.embedded, r.process, "
    "r.embedded_peers";

// Reads a row from left to right, which is also the order in which braces evaluate.
class Columns {
 public:
  explicit Columns(const Statement& row) : row_(row) {}

  int64_t Integer() { return row_.Integer(next_++); }
  bool Flag() { return Integer() != 0; }
  Duration Span() { return Duration(Integer()); }
  WallTime Time() { return WallTime(Span()); }
  std::string Text() { return std::string(row_.Text(next_++)); }

  template <typename T>
  std::optional<T> Optional(T (Columns::*read)()) {
    if (!row_.IsNull(next_)) return (this->*read)();
    ++next_;
    return std::nullopt;
  }

  std::vector<std::string> List() {
    std::vector<std::string> list;
    ByteReader reader(AsBytes(row_.Text(next_++)));
    while (!reader.empty()) list.emplace_back(AsText(reader.ReadBytes(reader.Read<uint32_t>())));
    return list;
  }

  AgentLabels Labels() {
    const std::vector<std::string> list = List();
    AgentLabels labels;
    for (size_t i = 0; i + 1 < list.size(); i += 2) labels[list[i]] = list[i + 1];
    return labels;
  }

 private:
  const Statement& row_;
  int next_ = 0;
};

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

void Append(std::string_view text, std::string& list) {
  for (int shift = 0; shift < 32; shift += 8) list += static_cast<char>(text.size() >> shift);
  list += text;
}

}  // namespace

Status Migrate(Database& database) { return database.Migrate(kApplicationId, kMigrations); }

std::string ToColumn(const std::vector<std::string>& list) {
  std::string column;
  for (const std::string& text : list) Append(text, column);
  return column;
}

std::string ToColumn(const AgentLabels& labels) {
  std::string column;
  for (const auto& [key, value] : labels) {
    Append(key, column);
    Append(value, column);
  }
  return column;
}

Result<TokenRecord> ReadToken(const Statement& row) {
  Columns in(row);
  TokenRecord token{.id = in.Text(), .secret_hash = in.Text()};
  const std::string name = in.Text();
  const std::optional<Role> role = ParseRole(name);
  if (!role) return Fail("a token has the unknown role {}", Quote(name));
  token.role = *role;
  token.name = in.Text();
  token.created = in.Time();
  return token;
}

Result<AgentRecord> ReadAgent(const Statement& row) {
  Columns in(row);
  return AgentRecord{.position = in.Integer(),
                     .id = in.Text(),
                     .facts = {.name = in.Text(),
                               .labels = in.Labels(),
                               .release = in.Text(),
                               .hostname = in.Text(),
                               .kernel = in.Text(),
                               .architecture = in.Text(),
                               .samplers = in.List(),
                               .notices = in.List(),
                               .embedded = in.Flag(),
                               .leftover = in.Flag(),
                               .durable = in.Flag(),
                               .boot_id = in.Text(),
                               .process = in.Text()},
                     .enrolled = in.Time(),
                     .presence = {.online = in.Flag(), .since = in.Time()}};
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

Result<WindowRecord> ReadWindow(const Statement& row) {
  Columns in(row);
  return WindowRecord{
      .id = {.agent_id = in.Text(), .epoch = in.Integer(), .sequence = in.Integer()},
      .session_id = in.Text(),
      .start = in.Time(),
      .end = in.Time(),
      .estimated = in.Flag()};
}

}  // namespace sonde::sqlite_schema
