// What an agent must not lose: its runs, and their windows until the controller has them. Every
// change is durable when its call returns. One thread at a time may use it.
//
// A file that turns out to be damaged, when it is opened or later, is set aside and replaced by an
// empty one. The call that found it fails, unless it was Open.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "base/sqlite.h"
#include "base/unique_fd.h"
#include "schema/link_message.h"

namespace sonde {

inline constexpr int64_t kDefaultSpoolBytes = int64_t{100} << 20;
inline constexpr int64_t kMinSpoolBytes = int64_t{1} << 20;

struct StoredRun {
  link::RunOrder order;
  std::string boot_id;     // Of the boot in which it started.
  link::RunReport report;  // But for its phase, which follows from the windows.
};

struct EncodedWindow {
  BootTime start;
  BootTime end;
  WallTime wall_start;
  std::string tree;         // The whole profile.
  std::string cut;          // What is uploaded.
  std::vector<pid_t> pids;  // Of the processes that have samples. Not stored.
};

class Spool {
 public:
  // The other spools under the same quota. None of them adds a window while `lock` is open.
  struct Neighbours {
    UniqueFd lock;
    int64_t count = 0;
    int64_t bytes = 0;
  };

  // `path` may be ":memory:". The file and its journal together stay within `quota` bytes, less
  // what any `neighbours` take.
  static Result<Spool> Open(const std::string& path, int64_t quota,
                            std::function<Neighbours()> neighbours = {});

  // Adds or replaces. The oldest ended runs that have no windows are forgotten, past a thousand.
  Status PutRun(const StoredRun& run);
  Result<std::optional<StoredRun>> FindRun(const std::string& session);
  Result<std::vector<StoredRun>> RecordingRuns();
  Result<bool> HasRuns();

  // Commits a window together with `run`, which already counts it. Room is made by evicting the
  // oldest windows, those that are settled first. Of a very large window only the cut is kept.
  Status AddWindow(const StoredRun& run, link::UploadId id, const EncodedWindow& window);

  // Each gives a whole upload, as one chunk at offset 0.
  Result<std::optional<link::Chunk>> OldestPending();
  Result<std::optional<link::Chunk>> NewestCommitted(const std::string& session);

  Result<bool> HasPending(const std::string& session);
  Status MarkCommitted(link::UploadId id);
  Status MarkRejected(link::UploadId id);
  // Makes the committed windows of a run pending again.
  Status Resend(const std::string& session);

  // The whole profile of a window, or its cut if only that was kept. kNotFound once evicted.
  Result<std::string> ReadTree(link::UploadId id);

  // What has been dropped before the controller had it, since the last call.
  struct Loss {
    std::string session;  // Empty for everything.
    std::string reason;
  };
  std::vector<Loss> TakeLosses() { return std::exchange(losses_, {}); }

 private:
  Spool(std::string path, int64_t quota) : path_(std::move(path)), quota_(quota) {}

  Status Connect();
  Status Replace(const Error& damage);
  // Calls `body` with the database, and deals with damage or a full disk.
  template <typename Body>
  auto Use(const Body& body) -> decltype(body(std::declval<Database&>()));
  // Evicts until the rest takes at most `most` bytes, and settled windows until
  // `most_with_settled`.
  Status MakeRoom(Database& database, int64_t most, int64_t most_with_settled);
  std::string_view Remedy() const;

  std::string path_;
  int64_t quota_;
  std::function<Neighbours()> neighbours_;
  std::optional<Database> database_;
  std::vector<Loss> losses_;
};

}  // namespace sonde
