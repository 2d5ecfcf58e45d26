// What an agent must not lose: its runs, and their windows until the controller has them. Every
// change is durable when its call returns. One thread at a time may use it.
//
// A file that turns out to be damaged, when it is opened or later, is set aside and replaced by an
// empty one. The call that found it fails, unless it was Open.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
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
inline constexpr Duration kDefaultSpoolAge = std::chrono::days(30);

struct StoredRun {
  link::RunOrder order;
  std::string boot_id;                 // Of the boot in which it started.
  link::RunReport report;              // But for its phase, which follows from the windows.
  std::optional<link::Origin> origin;  // With a `kind`, the run is the agent's own.
  bool closed = false;                 // The controller needs no more of it.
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

  // For reading beside a running agent. It changes nothing, not even a damaged or older file.
  static Result<Spool> Inspect(const std::string& path);

  // The spool's clock adds up the boot time of every boot, as far as it was told and has stored. So
  // it never steps, and stands still while the host is off. Windows and states store it too.
  void SetTime(const std::string& boot_id, BootTime now);
  Status StoreTime();
  Duration elapsed() const { return clock_ ? clock_->elapsed : Duration(0); }

  // A small value that must outlive the agent. Keys that start with "spool." are taken.
  struct State {
    std::string key;
    std::string value;
  };
  Status PutState(std::string_view key, std::string_view value);
  Result<std::optional<std::string>> FindState(std::string_view key);

  // Adds or replaces, in one commit with `state`. Of ended runs without windows one is kept for
  // each 8 KiB of quota. Closed ones are forgotten first; any other is counted in Notices.
  Status PutRun(const StoredRun& run, const std::optional<State>& state = {});
  Result<std::optional<StoredRun>> FindRun(const std::string& session);
  Result<std::vector<StoredRun>> RecordingRuns();
  // The agent's own runs that are not closed, oldest first.
  Result<std::vector<StoredRun>> OpenRuns(int64_t limit = INT64_MAX);
  Result<bool> HasRuns();
  Status CloseRun(const std::string& session);
  // A controller has seen the notices, and of its own ended runs it needs only those `listed`.
  Status Reconcile(const std::set<std::string>& listed);

  // Commits a window together with `run`, which already counts it. Room is made by evicting the
  // oldest windows, those that are settled first. Of a very large window only the cut is kept.
  Status AddWindow(const StoredRun& run, link::UploadId id, const EncodedWindow& window);
  // Evicts the windows that have reached `max_age`. Gives the time until the next one does.
  Result<std::optional<Duration>> Expire(Duration max_age);

  // A whole upload, as one chunk at offset 0 with its Origin. Windows in doubt count as pending.
  using Upload = Result<std::optional<link::Chunk>>;
  Upload OldestPending();
  Upload OldestPending(const std::string& session);
  // The oldest of the newest open run, preferring the controller's runs. Never one in doubt.
  Upload FreshPending();
  Upload FindPending(link::UploadId id);
  // In the order of acknowledgement, backwards.
  Upload LastCommitted(int64_t skipped);
  // The first pending window after `after`; with `all`, the first that was not rejected.
  Upload NextOfRun(const std::string& session, link::UploadId after, bool all);

  struct Loss {
    std::string session;  // Empty for everything.
    std::string reason;
  };

  Result<bool> HasPending();
  Result<bool> HasPending(const std::string& session);
  Status MarkCommitted(link::UploadId id);
  // Gives whether it is lost. If it was acknowledged once, the controller has deleted the run
  // instead, and none of its acknowledged windows is offered again.
  Result<bool> MarkRejected(link::UploadId id, const Loss& loss);

  // For a controller that has lost what it acknowledged. Each committed window is in doubt until
  // it is marked again. A missing one is pending, and its run's report is due again until CloseRun.
  Status DoubtCommitted();
  Result<bool> IsDoubted(link::UploadId id);
  Status MarkMissing(link::UploadId id);
  // Some of the reports that are due again, of closed runs with nothing pending.
  Result<std::vector<link::RunReport>> ResentReports();

  // Of each run that the controller may lack a part of; with `all`, also of each that has windows.
  // They have Origins, and the phase that they will have once their windows are delivered.
  Result<std::vector<link::RunReport>> UndeliveredReports(bool all);

  struct Tree {
    std::string bytes;
    bool is_cut = false;  // Nothing was cut away, or the rest was too large to keep.
  };
  // kNotFound once evicted.
  Result<Tree> ReadTree(link::UploadId id);

  // What has been dropped before the controller had it, since the last call.
  std::vector<Loss> TakeLosses() { return std::exchange(losses_, {}); }
  // Each reason for a loss with its count, until a week after a controller has seen it.
  std::vector<std::string> Notices();

  struct Usage {
    int64_t pending_windows = 0;
    int64_t pending_bytes = 0;
    int64_t windows = 0;
    int64_t bytes = 0;
  };
  Result<Usage> Measure();
  int64_t quota() const { return quota_; }

 private:
  struct Clock {
    Duration elapsed;
    BootTime at;
    std::string boot_id;
  };

  Spool(std::string path, int64_t quota) : path_(std::move(path)), quota_(quota) {}

  Status Connect();
  // Connects, getting past damage and a full disk if it can.
  Status Recover();
  Status Replace(const Error& damage);
  // Calls `body` with the database, and deals with damage or a full disk.
  template <typename Body>
  auto Use(const Body& body) -> decltype(body(std::declval<Database&>()));
  // Likewise, in a transaction.
  template <typename Body>
  Status Change(const Body& body);
  Status WriteClock(Database& database) const;

  // Evicts until the rest takes at most `most` bytes, and settled windows until
  // `most_with_settled`.
  Status MakeRoom(Database& database, int64_t most, int64_t most_with_settled);
  Status ForgetRuns(Database& database) const;
  // For when the disk is full before the quota is: deletes what is no loss.
  bool FreeDisk(Database& database) const;
  bool DeleteDamaged() const;
  // Counts a window that could not be added.
  Status Refuse(const Error& error);
  std::string_view Remedy() const;

  std::string path_;
  int64_t quota_;
  std::function<Neighbours()> neighbours_;
  bool inspecting_ = false;
  std::optional<Database> database_;
  std::optional<Clock> clock_;
  std::vector<Loss> losses_;
  std::string damage_;  // A notice that is not stored yet.
};

}  // namespace sonde
