#include "agent/link/daily_budget.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"

namespace sonde {
namespace {

constexpr std::string_view kKey = "spool.budget";  // "DAY BYTES"

}  // namespace

DailyBudget::DailyBudget(Spool& spool, uint64_t limit) : spool_(spool), limit_(limit) {
  const Result<std::optional<std::string>> stored = spool_.FindState(kKey);
  const std::string text = stored ? stored->value_or("") : "";
  const std::vector<std::string_view> words = Split(text, ' ');
  day_ = ParseInteger<int64_t>(words.front()).value_or(0);
  spent_ = ParseInteger<uint64_t>(words.back()).value_or(0);
}

uint64_t DailyBudget::left() const {
  return limit_ == 0 ? UINT64_MAX : limit_ - std::min(limit_, spent());
}

void DailyBudget::Spend(uint64_t bytes) {
  spent_ = spent() + bytes;
  day_ = Today();
  if (limit_ == 0) return;
  // Uploads go on regardless, because they are what frees a full disk.
  if (const Status stored = spool_.PutState(kKey, fmt::format("{} {}", day_, spent_)); !stored) {
    Log(LogLevel::kWarning, "cannot store the daily budget: {}", stored.error().message);
  }
}

}  // namespace sonde
