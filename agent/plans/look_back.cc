#include "agent/plans/look_back.h"

#include <algorithm>

#include "agent/scheduler/window_encoding.h"

namespace sonde {

using namespace std::chrono_literals;

LookBack::LookBack(uint64_t id, RecordingOptions options, Duration span, Scheduler& scheduler,
                   PlannerEffects& effects)
    : id_(id), options_(std::move(options)), span_(span), scheduler_(scheduler), effects_(effects) {
  options_.duration.reset();
  // A run gets whole windows, and so up to one more than it asked for.
  options_.window = std::clamp<Duration>(span / 20, 1s, 10s);
}

void LookBack::OnWindow(Result<LookBackWindow> window) {
  if (!window) {
    problem_ = window.error().Within("a window of the look-back is lost").message;
    return;
  }
  if (firing_) Deliver(*firing_, {{*window}});
  if (firing_ && window->end >= firing_->cut) Release();
  ring_.Add(*std::move(window), span_);
}

void LookBack::OnEnd(const Result<RecordingEnd>& end) {
  running_ = false;
  if (!end) problem_ = end.error().Within("the look-back failed").message;
  Release();
}

void LookBack::Fire(const link::RunOrder& run, pid_t pid, BootTime now) {
  Release();
  Firing firing{run, pid, now, scheduler_.wall_now()};
  if (running_) {
    firing.cut = effects_.CutLookBack(id_);
    scheduler_.Hold(run.session);
    firing_ = firing;
  }
  Deliver(firing, ring_.Since(now - span_));
}

void LookBack::Deliver(const Firing& firing, const LookBackRing::Taken& taken) {
  for (Result<Window>& window : ToRunWindows(taken, firing.pid)) {
    if (!window) {
      scheduler_.OnWindow(firing.run.session, window.error());
      continue;
    }
    // The wall clock may have been set since the recording began.
    window->profile.start = firing.wall_at + (window->start - firing.at);
    window->profile.end = firing.wall_at + (window->end - firing.at);
    scheduler_.OnWindow(firing.run.session,
                        EncodeWindow(*window, window->profile.start, firing.run.upload_nodes));
  }
}

void LookBack::Release() {
  if (const auto firing = std::exchange(firing_, std::nullopt)) {
    scheduler_.Release(firing->run.session);
  }
}

void LookBack::Stop() {
  if (!std::exchange(stopped_, true) && running_) effects_.StopLookBack(id_);
}

std::optional<BootTime> LookBack::Advance(BootTime now) {
  if (firing_ && now >= firing_->at + kPatience) {
    scheduler_.OnWindow(
        firing_->run.session,
        Fail("the end of the look-back was not ready within {}", FormatDuration(kPatience)));
    Release();
  }
  if (running_ || stopped_) return firing_ ? std::optional(firing_->at + kPatience) : std::nullopt;
  if (!started_at_ && now >= retry_at_) {
    started_at_ = now;
    const Status started = effects_.StartLookBack(id_, options_);
    running_ = started.ok();
    problem_ = started ? "" : started.error().Within("the look-back cannot start").message;
    if (running_) return std::nullopt;
  }
  if (const auto started_at = std::exchange(started_at_, std::nullopt)) {
    if (now - *started_at >= kLongestRetry) retry_ = kFirstRetry;
    retry_at_ = now + retry_;
    retry_ = std::min(2 * retry_, kLongestRetry);
  }
  return retry_at_;
}

}  // namespace sonde
