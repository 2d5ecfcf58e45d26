#include "agent/plans/look_back_ring.h"

#include <cmath>
#include <span>

#include "agent/recorder/window_merger.h"
#include "profile/encoding.h"
#include "profile/filter.h"

namespace sonde {
namespace {

constexpr Duration kLongestJoined = std::chrono::seconds(10);

// A filter leaves the counts of all processes. That of samples can be had exactly.
void ApportionQuality(Profile& kept, const Profile& whole) {
  const Result<size_t> column = kept.FindValue("samples");
  if (!column || kept.Total(*column) == whole.Total(*column)) return;
  const double share =
      static_cast<double>(kept.Total(*column)) / static_cast<double>(whole.Total(*column));
  const auto apportion = [share](uint64_t& count) {
    count = std::llround(static_cast<double>(count) * share);
  };
  Quality& quality = kept.quality;
  quality.samples = kept.Total(*column);
  for (uint64_t* count : {&quality.lost, &quality.in_kernel, &quality.unnamed, &quality.missed_cpu,
                          &quality.labels_clipped, &quality.labels_unreadable}) {
    apportion(*count);
  }
  for (auto& [reason, count] : quality.incomplete) apportion(count);
  std::erase_if(quality.incomplete, [](const auto& entry) { return entry.second == 0; });
  quality.notes.insert(
      "the look-back also covered other processes, so its counts of lost, incomplete and unnamed "
      "samples are this one's estimated share");
}

Result<Window> Join(std::span<const LookBackWindow> windows, pid_t pid, bool clipped) {
  WindowMerger merger;
  for (const LookBackWindow& window : windows) {
    SONDE_ASSIGN(Profile profile, DecodeProfile(window.tree, kMaxUploadBytes));
    SONDE_TRY(merger.Add(std::move(profile)));
  }
  const Profile whole = std::move(merger).Finish();
  SONDE_ASSIGN(const Selector process,
               Selector::Parse(pid == 0 ? "*" : fmt::format("pid={}", pid)));
  Profile kept = Filter(whole, process, {});
  ApportionQuality(kept, whole);
  if (clipped) {
    kept.quality.notes.insert(fmt::format(
        "the look-back is shorter than was asked, because it outgrew {} MiB; lower its rate or "
        "narrow the target",
        LookBackRing::kMaxBytes >> 20));
  }
  ProfileMerger labelled;
  SONDE_TRY(labelled.Add(kept, {.labels = {{std::string(kLookBackLabel), "true"}}}));
  return Window{windows.front().start, windows.back().end, std::move(labelled).Finish()};
}

}  // namespace

void LookBackRing::Add(LookBackWindow window, Duration span) {
  const BootTime from = window.end - span;
  bytes_ += window.tree.size();
  windows_.push_back(std::move(window));
  while (!windows_.empty() && (windows_.front().end <= from || bytes_ > kMaxBytes)) {
    if (windows_.front().end > from) clipped_until_ = windows_.front().end;
    bytes_ -= windows_.front().tree.size();
    windows_.pop_front();
  }
}

LookBackRing::Taken LookBackRing::Since(BootTime from) const {
  Taken taken{.clipped = clipped_until_ > from};
  for (const LookBackWindow& window : windows_) {
    if (window.end > from) taken.windows.push_back(window);
  }
  return taken;
}

std::vector<Result<Window>> ToRunWindows(const LookBackRing::Taken& taken, pid_t pid) {
  std::vector<Result<Window>> joined;
  for (std::span rest = taken.windows; !rest.empty();) {
    size_t count = 1;
    while (count < rest.size() && rest[count].start == rest[count - 1].end &&
           rest[count].end - rest.front().start <= kLongestJoined) {
      ++count;
    }
    joined.push_back(Join(rest.first(count), pid, taken.clipped));
    rest = rest.subspan(count);
  }
  if (joined.empty() && taken.clipped) {
    joined.emplace_back(Fail(ErrorKind::kLimit, "a window of the look-back outgrew {} MiB",
                             LookBackRing::kMaxBytes >> 20));
  }
  return joined;
}

}  // namespace sonde
