#include "agent/scheduler/waiting_runs.h"

#include <algorithm>

#include "base/log.h"

namespace sonde {
namespace {

// The boot id, a line break and a Wanted; or nothing.
constexpr std::string_view kStateKey = "waiting_runs.1";
// Each Wanted repeats the wait, and takes its own time to arrive. Less is not worth a write.
constexpr Duration kSameTime = std::chrono::milliseconds(250);
constexpr Duration kLongestWait = std::chrono::years(100);

}  // namespace

WaitingRuns::WaitingRuns(Spool& spool, std::string boot_id)
    : spool_(spool), boot_id_(std::move(boot_id)) {
  const Result<std::optional<std::string>> found = spool_.FindState(kStateKey);
  const std::string stored = found ? found->value_or("") : "";
  // How long a reboot took is unknown, so the controller has to say again what is left.
  if (boot_id_.empty() || !stored.starts_with(boot_id_ + "\n")) return;
  const Result<link::Message> message = link::Decode(stored.substr(boot_id_.size() + 1));
  if (const auto* wanted = message ? std::get_if<link::Wanted>(&*message) : nullptr) {
    orders_ = wanted->runs;
  }
}

std::vector<WaitingRuns::Due> WaitingRuns::TakeDue(BootTime now) {
  const Duration uptime = now.time_since_epoch();
  if (std::optional<std::vector<link::RunOrder>> told = std::exchange(told_, std::nullopt)) {
    for (link::RunOrder& order : *told) {
      order.starts_in = uptime + std::clamp(order.starts_in, Duration(0), kLongestWait);
      const auto known = std::ranges::find(orders_, order.session, &link::RunOrder::session);
      if (known != orders_.end() && abs(known->starts_in - order.starts_in) < kSameTime) {
        order.starts_in = known->starts_in;
      }
    }
    orders_ = *std::move(told);
    changed_ = true;
  }
  std::vector<Due> due;
  std::erase_if(orders_, [&](const link::RunOrder& order) {
    if (order.starts_in > uptime && !order.cancelled) return false;
    due.push_back({order, uptime - order.starts_in});
    due.back().order.starts_in = {};
    return true;
  });
  changed_ = changed_ || !due.empty();
  return due;
}

void WaitingRuns::Store() {
  if (!std::exchange(changed_, false)) return;
  const std::string state =
      orders_.empty() ? "" : boot_id_ + "\n" + link::Encode(link::Wanted{orders_});
  if (const auto found = spool_.FindState(kStateKey); found && found->value_or("") == state) return;
  if (const Status stored = spool_.PutState(kStateKey, state); !stored) {
    Log(LogLevel::kWarning, "cannot store the runs that wait to start: {}", stored.error().message);
  }
}

std::optional<BootTime> WaitingRuns::next() const {
  if (orders_.empty()) return std::nullopt;
  return BootTime(std::ranges::min(orders_, {}, &link::RunOrder::starts_in).starts_in);
}

}  // namespace sonde
