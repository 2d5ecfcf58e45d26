#include "agent/dispatcher.h"

#include <algorithm>

#include "agent/scheduler/next_time.h"

namespace sonde {
namespace {

// By a quarter, and by more than a window or two.
bool Moved(uint64_t before, uint64_t after) {
  const auto [low, high] = std::minmax(before, after);
  return high - low > std::max<uint64_t>(high / 4, 1 << 20);
}

bool ChangedMuch(const link::AgentStatus& before, const link::AgentStatus& after) {
  return before.notices != after.notices || before.plans != after.plans ||
         (before.pending_windows != 0 && after.pending_windows == 0) ||
         Moved(before.pending_bytes, after.pending_bytes) ||
         Moved(before.spool_bytes, after.spool_bytes) || Moved(before.sent_today, after.sent_today);
}

}  // namespace

Dispatcher::Dispatcher(DispatcherOptions options, Spool& spool, SchedulerEffects& effects,
                       PlannerEffects& planner_effects)
    : effects_(effects),
      scheduler_(std::move(options.scheduler), spool, effects),
      planner_(std::move(options.planner), spool, scheduler_, planner_effects),
      notice_(std::move(options.notice)) {}

void Dispatcher::OnMessage(const link::Message& message) {
  scheduler_.OnMessage(message);
  if (std::holds_alternative<link::Receipt>(message)) spool_changed_ = true;
  if (const auto* wanted = std::get_if<link::Wanted>(&message)) {
    planner_.OnPlans(wanted->plans);
    reconciled_ = wanted_came_ = true;
  }
}

void Dispatcher::OnDisconnected() {
  scheduler_.OnDisconnected();
  reconciled_ = false;
  sent_.reset();
}

void Dispatcher::OnWindow(const std::string& session, const Result<EncodedWindow>& window) {
  scheduler_.OnWindow(session, window);
  spool_changed_ = true;
}

void Dispatcher::OnEnd(const std::string& session, const Result<RecordingEnd>& end) {
  scheduler_.OnEnd(session, end);
}

void Dispatcher::OnLookBackWindow(uint64_t id, Result<LookBackWindow> window) {
  planner_.OnLookBackWindow(id, std::move(window));
}

void Dispatcher::OnLookBackEnd(uint64_t id, const Result<RecordingEnd>& end) {
  planner_.OnLookBackEnd(id, end);
}

void Dispatcher::Shutdown() {
  planner_.Shutdown();
  scheduler_.Shutdown();
}

std::optional<BootTime> Dispatcher::Advance(BootTime now) {
  // The planner is first, so that the scheduler sees to the runs that it starts.
  std::optional<BootTime> next = planner_.Advance(now);
  next = Sooner(next, scheduler_.Advance(now));
  return reconciled_ ? Sooner(next, SendStatus(now)) : next;
}

link::AgentStatus Dispatcher::Describe() {
  link::AgentStatus status = scheduler_.Describe();
  if (!notice_.empty()) status.notices.push_back(notice_);
  status.plans = planner_.States();
  return status;
}

std::optional<BootTime> Dispatcher::SendStatus(BootTime now) {
  const bool held = scheduler_.held_by_budget();
  if (sent_) {
    if (!spool_changed_ && !wanted_came_ && held == held_ && sent_->plans == planner_.States()) {
      return std::nullopt;
    }
    if (now < next_look_) return next_look_;
  }
  next_look_ = now + kStatusPause;
  link::AgentStatus status = Describe();
  const bool any_change_counts = wanted_came_ || held != held_;
  held_ = held;
  spool_changed_ = wanted_came_ = false;
  if (!sent_ || (any_change_counts ? status != *sent_ : ChangedMuch(*sent_, status))) {
    effects_.Send(status);
    sent_ = std::move(status);
  }
  return std::nullopt;
}

}  // namespace sonde
