// Stands between a program's threads and the agent's, so that firing a trigger by name takes one
// short lock, and wakes the agent only if there is something to do. Any thread may call it.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace sonde {

// When its cooldown ends. Empty if the agent refuses it.
using NamedTrigger = std::optional<BootTime>;

using NamedTriggers = std::map<std::string, NamedTrigger, std::less<>>;

enum class TriggerOutcome { kFired, kCoolingDown, kUnknown, kRefused, kNotReady };

class TriggerGate {
 public:
  // Until the first call, every name is kNotReady.
  void Publish(NamedTriggers triggers);

  // After kFired, the caller has the agent fire it, and the name stays shut until Reopen.
  TriggerOutcome Pass(std::string_view name, BootTime now);
  void Reopen(const std::string& name);

 private:
  std::mutex mutex_;
  bool published_ = false;
  NamedTriggers triggers_;
  std::set<std::string, std::less<>> under_way_;
};

}  // namespace sonde
