// How values become columns of the SQLite store, and back.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/sqlite.h"

namespace sonde {

inline int64_t ToColumn(WallTime time) { return time.time_since_epoch().count(); }
inline int64_t ToColumn(Duration duration) { return duration.count(); }
inline int64_t ToColumn(bool flag) { return flag ? 1 : 0; }
std::string ToColumn(const std::vector<std::string>& list);
std::string ToColumn(const std::map<std::string, std::string>& labels);

template <typename T>
std::optional<int64_t> ToColumn(const std::optional<T>& value) {
  return value ? std::optional(ToColumn(*value)) : std::nullopt;
}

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

  std::vector<std::string> List();
  std::map<std::string, std::string> Labels();

 private:
  const Statement& row_;
  int next_ = 0;
};

// For rows of one column.
inline Result<std::string> ReadText(const Statement& row) { return Columns(row).Text(); }
inline Result<int64_t> ReadInteger(const Statement& row) { return Columns(row).Integer(); }
inline Result<WallTime> ReadTime(const Statement& row) { return Columns(row).Time(); }

}  // namespace sonde
