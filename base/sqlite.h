// A thin wrapper of SQLite: durable commits, bound parameters and numbered migrations.
// One thread at a time may use a Database and its statements.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/result.h"

struct sqlite3;
struct sqlite3_stmt;

namespace sonde {

// Marks a parameter as bytes rather than text.
struct Blob {
  std::string_view bytes;
};

class StatementCache;

class Statement {
 public:
  // True while there is a row.
  Result<bool> Step();

  // Columns of the current row, from 0. Views last until the next Step.
  bool IsNull(int column) const;
  int64_t Integer(int column) const;
  std::string_view Text(int column) const;  // Also reads a blob.

 private:
  friend class Database;
  struct Release {
    void operator()(sqlite3_stmt* statement) const;

    std::weak_ptr<StatementCache> cache;
  };

  Statement(sqlite3_stmt* statement, Release release) : statement_(statement, std::move(release)) {}

  // Each returns SQLite's code.
  int Bind(int index, int64_t value);
  int Bind(int index, std::string_view value);
  int Bind(int index, Blob value);
  int Bind(int index, std::nullopt_t);
  template <typename T>
  int Bind(int index, const std::optional<T>& value) {
    return value ? Bind(index, *value) : Bind(index, std::nullopt);
  }

  std::unique_ptr<sqlite3_stmt, Release> statement_;
};

// A damaged file gives ErrorKind::kInvalid, a full disk kLimit, a broken constraint kConflict and a
// lock held elsewhere kUnavailable.
class Database {
 public:
  // Opens or creates `path` (mode 0600) in WAL mode with synchronous=FULL. ":memory:" has no file.
  static Result<Database> Open(const std::string& path);
  // Opens a file that exists, and never changes it.
  static Result<Database> OpenForReading(const std::string& path);

  // Brings the schema up to date: steps[n] is the SQL from version n to n + 1, so released steps
  // never change. Refuses, with kConflict, a file of another application or from a later release.
  Status Migrate(int32_t application_id, std::span<const std::string_view> steps);

  // Several statements without parameters.
  Status ExecuteScript(std::string_view sql);

  template <typename... Args>
  Result<Statement> Query(std::string_view sql, const Args&... args) {
    SONDE_ASSIGN(Statement statement, Prepare(sql));
    [[maybe_unused]] int index = 0;
    int code = 0;
    ((code = code != 0 ? code : statement.Bind(++index, args)), ...);
    if (code != 0) return LastError();
    return statement;
  }

  // Returns the number of rows changed.
  template <typename... Args>
  Result<int64_t> Execute(std::string_view sql, const Args&... args) {
    SONDE_ASSIGN(Statement statement, Query(sql, args...));
    SONDE_TRY(statement.Step());
    return Changes();
  }

  // The first column of the first row; 0 when there is none.
  template <typename... Args>
  Result<int64_t> QueryInteger(std::string_view sql, const Args&... args) {
    SONDE_ASSIGN(Statement statement, Query(sql, args...));
    SONDE_ASSIGN(const bool found, statement.Step());
    return found ? statement.Integer(0) : 0;
  }

  // Commits if `body` succeeds, else rolls back. Does not nest.
  Status Transaction(const std::function<Status()>& body);
  // The queries of `body` all see the same state, and hold up no writer. Does not nest.
  Status Snapshot(const std::function<Status()>& body);
  bool InTransaction() const;

 private:
  struct Close {
    void operator()(sqlite3* database) const;
  };

  explicit Database(sqlite3* database);

  Status Enclose(std::string_view begin, const std::function<Status()>& body);
  Result<Statement> Prepare(std::string_view sql);
  int64_t Changes() const;
  Error LastError() const;

  std::unique_ptr<sqlite3, Close> database_;
  std::shared_ptr<StatementCache> cache_;
};

}  // namespace sonde
