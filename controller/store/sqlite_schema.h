// The tables of the SQLite store, and how their rows become records.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/sqlite.h"
#include "controller/store/records.h"

namespace sonde::sqlite_schema {

Status Migrate(Database& database);

inline int64_t ToColumn(WallTime time) { return time.time_since_epoch().count(); }
inline int64_t ToColumn(Duration duration) { return duration.count(); }
inline int64_t ToColumn(bool flag) { return flag ? 1 : 0; }
std::string ToColumn(const std::vector<std::string>& list);
std::string ToColumn(const AgentLabels& labels);

template <typename T>
std::optional<int64_t> ToColumn(const std::optional<T>& value) {
  return value ? std::optional(ToColumn(*value)) : std::nullopt;
}

// Each query is completed by a condition, and its rows are for the reader below it.

inline constexpr std::string_view kSelectTokens =
    "SELECT id, secret_hash, role, name, created FROM tokens ";
Result<TokenRecord> ReadToken(const Statement& row);

inline constexpr std::string_view kSelectAgents =
    "SELECT position, id, name, labels, release, hostname, kernel, architecture, samplers, notices,"
    " embedded, leftover, durable, boot, process, enrolled, connection IS NOT NULL, since FROM "
    "agents ";
Result<AgentRecord> ReadAgent(const Statement& row);

// Sessions are `s`, and runs `r`.
const std::string& SelectSessions();
Result<SessionRecord> ReadSession(const Statement& row);

const std::string& SelectRuns();
Result<RunRecord> ReadRun(const Statement& row);

const std::string& SelectSessionRuns();
Result<SessionRun> ReadSessionRun(const Statement& row);

inline constexpr std::string_view kSelectWindows =
    "SELECT agent, epoch, sequence, session, start_time, end_time, estimated FROM windows ";
Result<WindowRecord> ReadWindow(const Statement& row);

}  // namespace sonde::sqlite_schema
