#include "controller/sessions/boot_guess.h"

#include "base/text.h"
#include "controller/sessions/uploads.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

// A clock that says less was never set.
constexpr WallTime kEarliestDate = std::chrono::sys_days(std::chrono::year(2020) / 1 / 1);
constexpr Duration kLargeSkew = 24h;

// Moves the boot back so that its clock read `end` by `latest`. A move rewrites all its windows,
// and a backlog mostly comes oldest first, so it leaves room in proportion for the runs yet to
// come.
BootGuess MovedBack(const BootGuess& guess, Duration end, WallTime latest) {
  const Duration room = std::max(end - guess.anchor, Duration(0)) / 16;
  return {latest - end - room, guess.anchor};
}

}  // namespace

std::string BootKey(std::string_view boot_id) {
  constexpr size_t kMaxSize = 255;
  return std::string(ClipUtf8(boot_id, kMaxSize));
}

WallTime EstimateStart(const link::Origin& origin, std::optional<Duration> skew, WallTime latest) {
  const auto possible = [&](WallTime time) { return time >= kEarliestDate && time <= latest; };
  const WallTime said = Plausible(origin.wall_at);
  const Duration offset = skew.value_or(0s);
  if (possible(said - offset)) return said - offset;
  // As with a device that starts from the date of its image at every boot.
  const bool as_wrong = std::chrono::abs(offset) > kLargeSkew &&
                        std::chrono::abs(said - offset - latest) < std::chrono::abs(said - latest);
  return possible(said) && !as_wrong ? said : latest - origin.order.duration;
}

Result<WallTime> GuessBoot(FleetStore& fleet, const AgentRecord& agent, const link::Origin& origin,
                           WallTime latest) {
  const std::string boot = BootKey(origin.boot_id);
  const Duration at = SinceBoot(origin.at);
  SONDE_ASSIGN(const auto known, fleet.FindBootGuess(agent.id, boot));
  if (known && known->booted + at <= latest) return known->booted;
  const BootGuess guess = known
                              ? MovedBack(*known, at + origin.order.duration, latest)
                              : BootGuess{EstimateStart(origin, agent.facts.skew, latest) - at, at};
  SONDE_TRY(fleet.SetBootGuess(agent.id, boot, guess));
  return guess.booted;
}

Result<std::optional<WallTime>> GuessBoot(FleetStore& fleet, const std::string& agent_id,
                                          const link::Chunk& chunk, WallTime now) {
  const std::string boot = BootKey(chunk.boot_id);
  SONDE_ASSIGN(auto guess, fleet.FindBootGuess(agent_id, boot));
  if (!guess) return std::nullopt;
  if (guess->booted + SinceBoot(chunk.end) > now) {
    guess = MovedBack(*guess, SinceBoot(chunk.end), now);
    SONDE_TRY(fleet.SetBootGuess(agent_id, boot, *guess));
  }
  return std::optional(guess->booted);
}

Status GuessExportedBoot(FleetStore& fleet, const std::string& agent_id, const link::Hello& hello,
                         WallTime now) {
  const std::string boot = BootKey(hello.boot_id);
  SONDE_ASSIGN(const auto connected, fleet.FindBoot(agent_id, boot));
  if (connected || hello.wall_time < kEarliestDate) return {};
  SONDE_ASSIGN(const auto known, fleet.FindBootGuess(agent_id, boot));
  // A clock that is ahead only tells that the export is over.
  if (known && hello.wall_time > now) return {};
  const Duration at = SinceBoot(hello.boot_time);
  const WallTime booted = std::min(hello.wall_time, now) - at;
  if (known && known->booted == booted) return {};
  return fleet.SetBootGuess(agent_id, boot, {booted, at});
}

}  // namespace sonde
