#include "agent/plans/trigger_gate.h"

namespace sonde {

void TriggerGate::Publish(NamedTriggers triggers) {
  const std::lock_guard lock(mutex_);
  published_ = true;
  triggers_.swap(triggers);
}

TriggerOutcome TriggerGate::Pass(std::string_view name, BootTime now) {
  const std::lock_guard lock(mutex_);
  if (!published_) return TriggerOutcome::kNotReady;
  const auto found = triggers_.find(name);
  if (found == triggers_.end()) return TriggerOutcome::kUnknown;
  if (!found->second) return TriggerOutcome::kRefused;
  if (now < found->second || under_way_.contains(name)) return TriggerOutcome::kCoolingDown;
  under_way_.emplace(name);
  return TriggerOutcome::kFired;
}

void TriggerGate::Reopen(const std::string& name) {
  const std::lock_guard lock(mutex_);
  under_way_.erase(name);
}

}  // namespace sonde
