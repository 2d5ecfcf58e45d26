#include "agent/plans/plan_clocks.h"

#include "base/text.h"

namespace sonde {
namespace {

// Then come the boot id, the time, and for each plan "KEY TURN DELAY FIRED MISSED", with the key in
// hex. Later releases may add to such a line.
constexpr std::string_view kHeading = "sonde plan clocks 1";

// Small enough that a few of them add up safely.
std::optional<Duration> ParseNanoseconds(std::string_view text) {
  constexpr int64_t kMost = int64_t{1} << 60;
  const std::optional<int64_t> count = ParseInteger<int64_t>(text);
  if (!count || *count > kMost || *count < -kMost) return std::nullopt;
  return Duration(*count);
}

}  // namespace

std::string EncodePlanClocks(const PlanClocks& clocks, const std::string& boot_id, BootTime now) {
  std::string text = fmt::format("{}\n{}\n{}\n", kHeading, boot_id, now.time_since_epoch().count());
  for (const auto& [key, clock] : clocks) {
    text += fmt::format("{} {} {} {} {}\n", ToHex(key), clock.turn.time_since_epoch().count(),
                        clock.delay.count(), clock.fired, clock.missed);
  }
  return text;
}

PlanClocks DecodePlanClocks(std::string_view text, const std::string& boot_id, BootTime now) {
  const std::vector<std::string_view> lines = Split(text, '\n');
  if (lines.size() < 3 || lines[0] != kHeading) return {};
  const std::optional<Duration> stored_at = ParseNanoseconds(lines[2]);
  if (!stored_at) return {};
  const bool same_boot = lines[1] == boot_id && BootTime(*stored_at) <= now;
  PlanClocks clocks;
  for (size_t i = 3; i < lines.size(); ++i) {
    const std::vector<std::string_view> fields = Split(lines[i], ' ');
    if (fields.size() < 5) continue;
    const std::optional<std::string> key = FromHex(fields[0]);
    const std::optional<Duration> turn = ParseNanoseconds(fields[1]);
    const std::optional<Duration> delay = ParseNanoseconds(fields[2]);
    if (!key || !turn || !delay) continue;
    clocks[*key] = {BootTime(same_boot ? *turn : *turn - *stored_at), *delay,
                    ParseInteger<uint64_t>(fields[3]).value_or(0),
                    ParseInteger<uint64_t>(fields[4]).value_or(0)};
  }
  return clocks;
}

}  // namespace sonde
