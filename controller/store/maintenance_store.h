// The part of the Store that looks after the rest: its size, and how far back it goes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/result.h"
#include "controller/store/store.h"

namespace sonde {

struct StoreCounts {
  int64_t agents_online = 0;
  int64_t agents_offline = 0;
  int64_t sessions = 0;
  int64_t sessions_under_way = 0;
  std::map<std::string, int64_t> runs;  // By the name of their state.
  int64_t windows = 0;
  int64_t window_bytes = 0;
  // Since the store was made.
  int64_t windows_received = 0;
  int64_t window_bytes_received = 0;
  int64_t sessions_deleted = 0;
};

struct StoreSize {
  int64_t used = 0;
  int64_t free = 0;  // Held, until Reclaim gives it back.
};

struct EndedSession {
  std::string id;
  WallTime ended;
};

// Sessions age by the wall clock less `skipped`, which is the sum of its jumps.
struct RetentionClock {
  std::optional<WallTime> seen;  // A recent reading of the wall clock.
  Duration skipped{0};
};

class MaintenanceStore {
 public:
  virtual ~MaintenanceStore() = default;

  // Retention has deleted sessions created at this time, perhaps earlier ones, and no later one.
  // Empty if it has deleted none.
  virtual Result<std::optional<WallTime>> Horizon() = 0;
  // The same for the deleted sessions whose ids are no longer remembered.
  virtual Result<std::optional<WallTime>> ForgottenHorizon() = 0;

  virtual Result<RetentionClock> Clock() = 0;
  virtual Status SetClock(const RetentionClock& clock) = 0;

  virtual Result<StoreCounts> Count() = 0;
  virtual Result<StoreSize> Size() = 0;

  // Takes `now` for the end of each session whose runs have all ended since the last call. So one
  // that waited a month for its agent is as young as its result.
  virtual Status NoteEndedSessions(WallTime now) = 0;
  // Of those that were created by `now`.
  virtual Result<std::optional<EndedSession>> FirstEndedSession(WallTime now) = 0;
  // The session vanishes at once and whole, unless it is under way or has had a window since its
  // end was noted. Its bulk is left to Reclaim.
  virtual Status DeleteSession(std::string_view id) = 0;
  // Frees a little of what deleted sessions have left. False if there was nothing to do.
  virtual Result<bool> Reclaim() = 0;
};

}  // namespace sonde
