#include "controller/sessions/uploads.h"

#include <algorithm>

#include "base/log.h"
#include "controller/sessions/state.h"
#include "profile/encoding.h"

namespace sonde {
namespace {

WindowId IdOf(const std::string& agent_id, const link::Chunk& chunk) {
  return {agent_id, static_cast<int64_t>(chunk.id.epoch), static_cast<int64_t>(chunk.id.sequence)};
}

link::Receipt Reject(const std::string& agent_id, const link::Chunk& chunk, std::string reason) {
  Log(LogLevel::kWarning, "rejected a window of agent {}: {}", agent_id, reason);
  return {.id = chunk.id, .state = link::Receipt::State::kRejected, .reason = std::move(reason)};
}

Result<RunProgress> WithWindow(const RunProgress& before, const Quality& quality, Duration length,
                               WallTime now) {
  Profile summary;
  SONDE_ASSIGN(summary.quality, QualityOf(before));
  summary.quality.Merge(quality);
  RunProgress after = AfterWindow(before, now);
  after.covered = std::min<Duration>(before.covered + length, std::chrono::years(100));
  SONDE_ASSIGN(after.summary, EncodeProfile(summary));
  after.truncated = static_cast<int64_t>(std::min<uint64_t>(summary.quality.truncated, INT64_MAX));
  return after;
}

}  // namespace

Duration SinceBoot(BootTime time) {
  return std::clamp<Duration>(time.time_since_epoch(), Duration(0), std::chrono::years(100));
}

Result<Quality> QualityOf(const RunProgress& run) {
  if (run.summary.empty()) return Quality();
  Result<Profile> summary = DecodeProfile(run.summary, kMaxUploadBytes);
  if (!summary) return Fail("a run's stored quality is damaged: {}", summary.error().message);
  summary->quality.truncated = run.truncated;
  return summary->quality;
}

WindowRecord PlaceWindow(const std::string& agent_id, const link::Chunk& chunk,
                         std::optional<WallTime> booted, WallTime created, WallTime now) {
  const Duration length = std::max(SinceBoot(chunk.end) - SinceBoot(chunk.start), Duration(0));
  const WallTime start =
      booted ? *booted + SinceBoot(chunk.start)
             : std::clamp(chunk.wall_start, created, std::max(created, now - length));
  return {IdOf(agent_id, chunk), chunk.session, start, start + length, !booted};
}

Result<link::Receipt> Uploads::Receive(const std::string& agent_id, const link::Chunk& chunk,
                                       WallTime now) {
  const link::Receipt committed{.id = chunk.id, .state = link::Receipt::State::kCommitted};
  if (chunk.id.cut != 0) return Reject(agent_id, chunk, "no such cut was asked for");
  SONDE_ASSIGN(const bool known, store_.windows().HasWindow(IdOf(agent_id, chunk)));
  if (known) return committed;
  SONDE_ASSIGN(const auto found, store_.sessions().FindRun(chunk.session, agent_id));
  if (!found) return Reject(agent_id, chunk, "the agent has no run in that session");
  if (found->run.progress.finished) return Reject(agent_id, chunk, "its run is over");
  if (chunk.size > link::kMaxUploadBytes) {
    return Reject(agent_id, chunk, fmt::format("it has over {} bytes", link::kMaxUploadBytes));
  }

  std::string bytes = Take(agent_id, chunk);
  if (chunk.offset == bytes.size()) bytes += chunk.bytes;
  if (bytes.size() < chunk.size) {
    const link::Receipt partial{.id = chunk.id, .received = bytes.size()};
    Keep(agent_id, chunk, std::move(bytes));
    return partial;
  }

  const Result<Profile> profile = DecodeProfile(bytes, kMaxUploadBytes);
  if (!profile) return Reject(agent_id, chunk, profile.error().message);
  SONDE_ASSIGN(const auto booted, store_.fleet().FindBoot(agent_id, chunk.boot_id));
  const WindowRecord window = PlaceWindow(agent_id, chunk, booted, found->session.created, now);
  SONDE_TRY(
      store_.windows().CommitWindow(window, bytes, [&](const SessionRecord&, const RunRecord& run) {
        return WithWindow(run.progress, profile->quality, window.end - window.start, now);
      }));
  return committed;
}

std::string Uploads::Take(const std::string& agent_id, const link::Chunk& chunk) {
  const std::lock_guard lock(mutex_);
  const auto entry = partials_.extract(agent_id);
  if (!entry) return {};
  Partial& partial = entry.mapped();
  held_ -= partial.bytes.size();
  if (partial.id != chunk.id || partial.size != chunk.size) return {};
  return std::move(partial.bytes);
}

void Uploads::Keep(const std::string& agent_id, const link::Chunk& chunk, std::string bytes) {
  const std::lock_guard lock(mutex_);
  while (held_ + bytes.size() > budget_ && !partials_.empty()) {
    const auto idlest = std::ranges::min_element(
        partials_, {}, [](const auto& entry) { return entry.second.turn; });
    held_ -= idlest->second.bytes.size();
    partials_.erase(idlest);
  }
  // There can be one already, from a connection that is being replaced.
  Partial& partial = partials_[agent_id];
  held_ += bytes.size() - partial.bytes.size();
  partial = {chunk.id, chunk.size, std::move(bytes), ++turns_};
}

}  // namespace sonde
