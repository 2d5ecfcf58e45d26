#include "controller/operations/retention.h"

#include "base/log.h"
#include "base/size.h"
#include "controller/store/maintenance_store.h"

namespace sonde {

Result<bool> Retention::Step(WallTime now) {
  SONDE_TRY(store_.NoteEndedSessions(now));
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
  const bool too_old = limits_.age && first->ended <= now - *limits_.age;
  if (!too_old && !too_large) return false;
  SONDE_TRY(store_.DeleteSession(first->id));
  Log(LogLevel::kInfo, "deleted session {}, which ended at {}, because of {}", first->id,
      FormatTime(first->ended), too_old ? "--retain" : "--retain-size");
  return true;
}

}  // namespace sonde
