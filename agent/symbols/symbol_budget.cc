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

bool SymbolBudget::MayDownload(const std::string& build_id) const {
  return limits_.use_debuginfod && !build_id.empty() && !asked_.contains(build_id);
}

bool SymbolBudget::Download(const std::string& build_id) {
  if (!MayDownload(build_id) || BootNow() >= window_deadline_) return false;
  asked_.insert(build_id);
  // After a stop, half of the time is kept for the files that are already here.
  const auto own_time_is_spent = [this, deadline = BootNow() + download_time_left_] {
    return BootNow() >= deadline || BootNow() + limits_.after_stop / 2 >= stop_deadline_.load();
  };
  const Isolation isolation = {.use_child = limits_.use_child,
                               .is_late = [&] { return own_time_is_spent() || IsSpent(); }};
  const BootTime start = BootNow();
  const Result<std::string> path = DownloadDebugFile(build_id, isolation);
  download_time_left_ -= BootNow() - start;
  if (path.ok()) return downloads_.emplace(build_id, *path).second;

  const Error& error = path.error();
  if (error.kind == ErrorKind::kInvalid) {
    notes_.insert(fmt::format("debuginfod's file {} was left out: {}", build_id, error.message));
  } else if (IsSpent() && !own_time_is_spent()) {
    asked_.erase(build_id);  // The window's end is no fault of the server.
  } else if (error.kind != ErrorKind::kNotFound || own_time_is_spent()) {
    limits_.use_debuginfod = false;
    notes_.insert(fmt::format(
        "gave up on debuginfod for this recording, so names may be missing: {}; check or unset "
        "DEBUGINFOD_URLS",
        own_time_is_spent() ? "its time ran out" : error.message));
  }
  return false;
}

}  // namespace sonde
