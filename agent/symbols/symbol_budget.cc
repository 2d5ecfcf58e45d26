#include "agent/symbols/symbol_budget.h"

#include <algorithm>

namespace sonde {

void SymbolBudget::Hurry() {
  BootTime unset = BootTime::max();
  stop_deadline_.compare_exchange_strong(unset, BootNow() + limits_.after_stop);
}

bool SymbolBudget::IsSpent() const {
  return BootNow() >= std::min(window_deadline_, stop_deadline_.load());
}

Isolation SymbolBudget::Within(Duration longest) const {
  return {.use_child = limits_.use_child, .is_late = [this, deadline = BootNow() + longest] {
            return BootNow() >= deadline || IsSpent();
          }};
}

Isolation SymbolBudget::ForReading(int root_fd) const {
  Isolation isolation = Within(limits_.per_binary);
  isolation.kept_fd = root_fd;
  return isolation;
}

bool SymbolBudget::Download(const std::string& build_id) {
  if (!limits_.use_debuginfod || build_id.empty() || !asked_.insert(build_id).second) return false;
  Isolation isolation = Within(download_time_left_);
  // After a stop, half of the time is kept for the files that are already here.
  isolation.is_late = [this, is_late = isolation.is_late] {
    return is_late() || BootNow() + limits_.after_stop / 2 >= stop_deadline_.load();
  };
  const BootTime start = BootNow();
  const Result<std::string> path = DownloadDebugFile(build_id, isolation);
  download_time_left_ -= BootNow() - start;
  if (path.ok()) return downloads_.emplace(build_id, *path).second;

  const Error& error = path.error();
  if (error.kind == ErrorKind::kInvalid) {
    notes_.insert(fmt::format("debuginfod's file {} was left out: {}", build_id, error.message));
  } else if (error.kind != ErrorKind::kNotFound || isolation.is_late()) {
    limits_.use_debuginfod = false;
    notes_.insert(fmt::format(
        "gave up on debuginfod for this recording, so names may be missing: {}; check or unset "
        "DEBUGINFOD_URLS",
        isolation.is_late() ? "its time ran out" : error.message));
  }
  return false;
}

}  // namespace sonde
