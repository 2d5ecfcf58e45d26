#include "controller/operations/retention.h"

#include "base/log.h"
#include "base/size.h"
#include "controller/store/maintenance_store.h"

namespace sonde {

Result<WallTime> Retention::NoteClock(WallTime now) {
  constexpr Duration kWriteEvery = std::chrono::minutes(1);
  SONDE_ASSIGN(RetentionClock clock, store_.Clock());
  const Duration gap = now - clock.seen.value_or(now);
  if (clock.seen && std::chrono::abs(gap) < kWriteEvery) return now - clock.skipped;
  if (gap < Duration(0) || gap > kLongestClockGap) {
    clock.skipped += gap;
    if (limits_.age) {
      Log(LogLevel::kWarning, "the clock went from {} to {}, which does not count for --retain",
          FormatTime(now - gap), FormatTime(now));
    }
  }
  clock.seen = now;
  SONDE_TRY(store_.SetClock(clock));
  return now - clock.skipped;
}

Result<bool> Retention::Step(WallTime now) {
  SONDE_ASSIGN(const WallTime steady, NoteClock(now));
  SONDE_TRY(store_.NoteEndedSessions(steady));
  // First, or the size would still count a session that has gone, and another would go for it.
  SONDE_ASSIGN(const bool reclaimed, store_.Reclaim());
  if (reclaimed || (!limits_.age && !limits_.bytes)) return reclaimed;

  SONDE_ASSIGN(const StoreSize size, store_.Size());
  SONDE_ASSIGN(const auto first, store_.FirstEndedSession(now));
  const bool too_large = limits_.bytes && size.used > *limits_.bytes;
  if (too_large && !first && !warned_) {
    Log(LogLevel::kWarning,
        "the database holds {}, which is more than --retain-size, and no session that has ended is "
        "left to delete",
        FormatSize(size.used));
  }
  warned_ = too_large && (warned_ || !first);
  if (!first) return false;
  const bool too_old = limits_.age && first->ended <= steady - *limits_.age;
  if (!too_old && !too_large) return false;
  SONDE_TRY(store_.DeleteSession(first->id));
  Log(LogLevel::kInfo, "deleted session {}, which ended at {}, because of {}", first->id,
      FormatTime(first->ended + (now - steady)), too_old ? "--retain" : "--retain-size");
  return true;
}

}  // namespace sonde
