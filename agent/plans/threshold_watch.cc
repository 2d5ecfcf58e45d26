#include "agent/plans/threshold_watch.h"

#include "base/text.h"
#include "schema/plan_rules.h"

namespace sonde {
namespace {

// A reading that is later than this says nothing of the time since the last.
constexpr Duration kLongestDelay = 4 * ThresholdWatch::kInterval;

// In thousandths of one CPU.
double Load(Duration used, Duration elapsed) {
  return 1000.0 * static_cast<double>(used.count()) / static_cast<double>(elapsed.count());
}

std::string Cause(const link::Plan& plan, const ProcessUsage& process, double value) {
  const std::string amount = plan.condition == "cpu"
                                 ? fmt::format("used {:.0f}% CPU", value / 10)
                                 : fmt::format("had {:.1f}MiB resident", value / (1 << 20));
  return fmt::format(
      "process {} ({}) {}, above {}{}", process.pid, Printable(process.comm), amount,
      FormatThreshold(plan.condition, plan.threshold),
      plan.sustained > Duration(0) ? " for " + FormatDuration(plan.sustained) : std::string());
}

}  // namespace

std::optional<Excess> ThresholdWatch::Observe(const link::Plan& plan,
                                              const std::vector<ProcessUsage>& processes,
                                              BootTime now, Duration interval) {
  const BootTime before = std::exchange(read_at_, now);
  auto earlier = std::exchange(seen_, {});
  if (now <= before || now - before > interval + kLongestDelay) earlier.clear();
  const auto threshold = static_cast<double>(plan.threshold);
  const bool by_cpu = plan.condition == "cpu";
  const ProcessUsage* highest = nullptr;
  double highest_value = 0;
  for (const ProcessUsage& process : processes) {
    const std::pair key(process.pid, process.start_ticks);
    const auto last = earlier.find(key);
    const bool known = last != earlier.end();
    Seen& seen = seen_[key] = {process.cpu_time};
    Streak streak{now};
    auto value = static_cast<double>(process.resident_bytes);
    if (by_cpu) {
      if (!known) continue;
      streak = {before, last->second.cpu_time};
      value = Load(process.cpu_time - streak.cpu_time, now - before);
    }
    if (value <= threshold) continue;
    if (known) streak = last->second.above.value_or(streak);
    seen.above = streak;
    if (now - streak.since < plan.sustained) continue;
    if (by_cpu) value = Load(process.cpu_time - streak.cpu_time, now - streak.since);
    if (value <= highest_value) continue;
    highest = &process;
    highest_value = value;
  }
  if (highest == nullptr) return std::nullopt;
  return Excess{highest->pid, Cause(plan, *highest, highest_value)};
}

}  // namespace sonde
