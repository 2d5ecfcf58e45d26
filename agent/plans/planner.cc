#include "agent/plans/planner.h"

#include <algorithm>

#include "agent/scheduler/next_time.h"
#include "base/log.h"
#include "base/text.h"
#include "schema/plan_rules.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kPlansKey = "plans.1";  // A Wanted, or nothing.
constexpr std::string_view kClocksKey = "plan_clocks";

std::string KeyOf(const link::Plan& plan) {
  return plan.id.empty() ? fmt::format("{} {}", KindOfPlan(plan), plan.name) : plan.id;
}

std::string Describe(const link::Plan& plan) {
  return fmt::format("{} {}", KindOfPlan(plan), Quote(plan.name));
}

std::string ReadState(Spool& spool, std::string_view key) {
  const Result<std::optional<std::string>> found = spool.FindState(key);
  return found ? found->value_or("") : "";
}

void WriteState(Spool& spool, std::string_view key, const std::string& value) {
  if (const Status stored = spool.PutState(key, value); !stored) {
    Log(LogLevel::kWarning, "cannot store the schedules and triggers: {}", stored.error().message);
  }
}

}  // namespace

Planner::Planner(PlannerOptions options, Spool& spool, Scheduler& scheduler,
                 PlannerEffects& effects)
    : options_(std::move(options)),
      spool_(spool),
      scheduler_(scheduler),
      effects_(effects),
      random_(options_.seed) {}

void Planner::Load(BootTime now) {
  started_at_ = stored_at_ = now;
  const Result<link::Message> message = link::Decode(ReadState(spool_, kPlansKey));
  const auto* wanted = message ? std::get_if<link::Wanted>(&*message) : nullptr;
  Adopt(wanted != nullptr ? wanted->plans : std::vector<link::Plan>(),
        DecodePlanClocks(ReadState(spool_, kClocksKey), scheduler_.boot_id(), now), now);
  // Or a host that reboots before the first checkpoint, every time, would make no progress.
  unstored_ = !entries_.empty();
}

void Planner::Adopt(const std::vector<link::Plan>& told, const PlanClocks& clocks, BootTime now) {
  encoded_plans_ = told.empty() ? "" : link::Encode(link::Wanted{.plans = told});
  std::vector<link::Plan> plans = options_.plans;
  plans.insert(plans.end(), told.begin(), told.end());
  std::erase_if(entries_, [&](const auto& entry) {
    if (std::ranges::count(plans, entry.second.plan) != 0) return false;
    if (entry.second.look_back != nullptr) entry.second.look_back->Stop();
    unstored_ = true;
    return true;
  });
  for (const link::Plan& plan : plans) {
    const auto [place, added] = entries_.try_emplace(KeyOf(plan), Entry{plan});
    Entry& entry = place->second;
    if (!added && entry.refusal.empty()) continue;
    // One that was refused is tried again, as others may have made room.
    const std::string earlier = std::exchange(entry.refusal, {});
    entry.asked = false;
    if (const Status prepared = Prepare(entry); !prepared) {
      entry.refusal = prepared.error().message;
      if (entry.refusal == earlier) continue;
      Log(LogLevel::kWarning, "the {} cannot run: {}", Describe(plan), entry.refusal);
    } else if (const auto stored = clocks.find(place->first); stored != clocks.end()) {
      // The configuration may have changed since.
      entry.clock = stored->second;
      entry.clock.turn = std::min(entry.clock.turn, now + plan.every + plan.cooldown);
      entry.clock.delay = std::clamp(entry.clock.delay, Duration(0), plan.jitter);
    } else {
      entry.clock = {now, DrawDelay(plan)};
      unstored_ = true;
    }
  }
}

Status Planner::Prepare(Entry& entry) {
  const link::Plan& plan = entry.plan;
  const Policy& policy = scheduler_.policy();
  SONDE_TRY(CheckPlan(plan));
  // This one is among them.
  const int64_t taken = std::ranges::count_if(entries_, [](const auto& other) {
    return !other.second.plan.id.empty() && other.second.refusal.empty();
  });
  if (!plan.id.empty() && taken > policy.max_plans) {
    return Fail(ErrorKind::kLimit, "this agent runs at most {} plans of its controller's ({})",
                policy.max_plans, policy.from_flags ? "--max-plans" : "options.max_plans");
  }
  if (plan.condition == "sdk" && !options_.embedded) {
    return Fail("only a program with the SDK can fire it, and this agent is a daemon");
  }
  SONDE_ASSIGN(const RecordingOptions recording, Admit(policy, plan.run, 0));
  entry.target = recording.target;
  if (plan.look_back == 0s) return {};

  // It is part of each run, and it records all the time. So as many again may run as runs may.
  link::RunOrder order = plan.run;
  order.hz = plan.look_back_hz;
  order.duration += plan.look_back;
  const Result<RecordingOptions> admitted = Admit(
      policy, order,
      std::ranges::count_if(entries_, [](const auto& other) { return other.second.look_back; }));
  if (!admitted) return admitted.error().Within("with its look-back");
  const uint64_t id = ++last_look_back_;
  entry.look_back =
      &look_backs_.try_emplace(id, id, *admitted, plan.look_back, scheduler_, effects_)
           .first->second;
  return {};
}

Duration Planner::DrawDelay(const link::Plan& plan) {
  return plan.jitter > 0s ? Duration(random_() % plan.jitter.count()) : 0s;
}

void Planner::OnTrigger(std::string_view name) {
  for (auto& [key, entry] : entries_) {
    if (entry.plan.condition == "sdk" && entry.plan.name == name) entry.asked = true;
  }
}

void Planner::OnLookBackWindow(uint64_t id, Result<LookBackWindow> window) {
  look_backs_.at(id).OnWindow(std::move(window));
}

void Planner::OnLookBackEnd(uint64_t id, const Result<RecordingEnd>& end) {
  look_backs_.at(id).OnEnd(end);
}

void Planner::Shutdown() {
  shutting_down_ = true;
  unstored_ = unstored_ || !entries_.empty();
  for (auto& [id, look_back] : look_backs_) look_back.Stop();
}

std::optional<BootTime> Planner::Advance(BootTime now) {
  if (!started_at_) Load(now);
  if (const auto told = std::exchange(told_, std::nullopt)) {
    Adopt(*told, {}, now);
    StorePlans();
  }
  std::optional<BootTime> next;
  for (auto& [key, entry] : entries_) {
    if (shutting_down_ || !entry.refusal.empty()) continue;
    if (entry.plan.condition.empty()) next = Sooner(next, AdvanceSchedule(entry, now));
    if (std::exchange(entry.asked, false) && IsReady(entry, now)) {
      Fire(entry, {.cause = fmt::format("the program fired {}", Quote(entry.plan.name))}, now);
    }
  }
  if (!shutting_down_) next = Sooner(next, WatchThresholds(now));
  for (auto& [id, look_back] : look_backs_) {
    if (shutting_down_) look_back.Stop();
    next = Sooner(next, look_back.Advance(now));
  }
  std::erase_if(look_backs_, [this](const auto& kept) {
    return !kept.second.running() && std::ranges::none_of(entries_, [&](const auto& entry) {
      return entry.second.look_back == &kept.second;
    });
  });
  return Sooner(next, Checkpoint(now));
}

std::optional<BootTime> Planner::AdvanceSchedule(Entry& entry, BootTime now) {
  PlanClock& clock = entry.clock;
  const Duration every = entry.plan.every;
  if (now < clock.due()) return clock.due();
  // Its runs never overlap. The end of the last one is an event, so this needs no timer.
  if (scheduler_.IsRecording(entry.session)) return std::nullopt;
  // One run stands for all the turns that passed, and the next comes a whole period after it.
  const Duration late = now - clock.due();
  clock.missed += late / every;
  if (late > std::min<Duration>(every / 10, 1min)) clock.turn += late;
  clock.turn += every;
  clock.delay = DrawDelay(entry.plan);
  StartRun(entry, {}, now);
  return clock.due();
}

bool Planner::IsReady(const Entry& entry, BootTime now) const {
  return now >= entry.clock.turn && !scheduler_.IsRecording(entry.session);
}

std::optional<BootTime> Planner::WatchThresholds(BootTime now) {
  // Earlier readings could not lead to a firing.
  const auto first_useful = [](const Entry& entry) {
    return entry.clock.turn - entry.plan.sustained - ThresholdWatch::kInterval;
  };
  std::vector<Entry*> watching;
  std::vector<std::pair<Entry*, Excess>> found;
  bool read = false;
  for (auto& [key, entry] : entries_) {
    const link::Plan& plan = entry.plan;
    if (!entry.refusal.empty() || plan.condition.empty() || plan.condition == "sdk") continue;
    watching.push_back(&entry);
    if (now < std::max(next_reading_, first_useful(entry))) continue;
    read = true;
    const auto excess =
        entry.watch.Observe(plan, effects_.ReadUsage(entry.target), now, reading_interval_);
    if (excess && IsReady(entry, now)) found.emplace_back(&entry, *excess);
  }
  if (read) {
    reading_interval_ = std::max(ThresholdWatch::kInterval, effects_.EndReadings());
    next_reading_ = now + reading_interval_;
  }
  // Only now, since starting a run would delay the other readings and count as their cost.
  for (const auto& [entry, excess] : found) Fire(*entry, excess, now);
  std::optional<BootTime> next;
  for (const Entry* entry : watching) {
    next = Sooner(next, std::max(next_reading_, first_useful(*entry)));
  }
  return next;
}

void Planner::Fire(Entry& entry, const Excess& excess, BootTime now) {
  Log(LogLevel::kInfo, "the {} fired: {}", Describe(entry.plan), excess.cause);
  entry.clock.turn = now + entry.plan.cooldown;
  if (const std::optional<link::RunOrder> run = StartRun(entry, excess, now); !run) {
    entry.clock.turn = now + std::min(entry.plan.cooldown, kRetry);
  } else if (entry.look_back != nullptr) {
    entry.look_back->Fire(*run, excess.pid, now);
  }
}

std::optional<link::RunOrder> Planner::StartRun(Entry& entry, const Excess& excess, BootTime now) {
  const link::Plan& plan = entry.plan;
  link::Origin origin{.order = plan.run,
                      .plan = plan.id,
                      .plan_name = plan.name,
                      .kind = std::string(KindOfPlan(plan)),
                      .cause = excess.cause};
  origin.order.session = entry.session = fmt::format("{:016x}", random_());
  if (excess.pid != 0) {
    origin.order.target = "pid";
    origin.order.target_value = std::to_string(excess.pid);
  }
  ++entry.clock.fired;
  // With the run, so that no crash repeats a turn or skips a cooldown.
  const Status started =
      scheduler_.StartOwn(origin, {std::string(kClocksKey), EncodeClocks(now)}, now);
  entry.failure = started ? "" : started.error().Within("its latest run did not start").message;
  unstored_ = !started;
  if (started) {
    stored_at_ = now;
    return origin.order;
  }
  --entry.clock.fired;
  ++entry.clock.missed;
  return std::nullopt;
}

std::optional<BootTime> Planner::Checkpoint(BootTime now) {
  const auto next = [this]() -> std::optional<BootTime> {
    const bool waits = std::ranges::any_of(entries_, [this](const auto& entry) {
      return entry.second.refusal.empty() && entry.second.clock.due() > stored_at_;
    });
    if (!waits || shutting_down_) return std::nullopt;
    return stored_at_ + std::clamp(stored_at_ - started_at_.value_or(stored_at_), kFirstCheckpoint,
                                   kLongestCheckpoint);
  };
  if (std::exchange(unstored_, false) || now >= next().value_or(BootTime::max())) {
    StorePlans();
    WriteState(spool_, kClocksKey, EncodeClocks(now));
    stored_at_ = now;
  }
  return next();
}

std::string Planner::EncodeClocks(BootTime now) const {
  PlanClocks clocks;
  for (const auto& [key, entry] : entries_) {
    if (entry.refusal.empty()) clocks[key] = entry.clock;
  }
  return EncodePlanClocks(clocks, scheduler_.boot_id(), now);
}

// By comparing, this also makes up for a write that failed and for a spool that was replaced.
void Planner::StorePlans() {
  if (ReadState(spool_, kPlansKey) == encoded_plans_) return;
  WriteState(spool_, kPlansKey, encoded_plans_);
}

std::vector<link::PlanState> Planner::States() const {
  std::vector<link::PlanState> states;
  states.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) {
    std::string problem = entry.refusal + entry.failure;
    if (problem.empty() && entry.look_back != nullptr) problem = entry.look_back->problem();
    states.push_back({entry.plan.id.empty() ? entry.plan.name : entry.plan.id, std::move(problem),
                      entry.clock.fired, entry.clock.missed});
  }
  return states;
}

NamedTriggers Planner::Named() const {
  NamedTriggers named;
  for (const auto& [key, entry] : entries_) {
    if (entry.plan.condition != "sdk") continue;
    NamedTrigger& trigger = named[entry.plan.name];
    if (entry.refusal.empty()) trigger = Sooner(trigger, entry.clock.turn);
  }
  return named;
}

}  // namespace sonde
