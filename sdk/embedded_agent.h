// The agent on a thread of its own. Any thread may call its methods.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "base/log.h"
#include "sdk/settings.h"

namespace sonde {

class EmbeddedAgent {
 public:
  // Leaves the disk and the network to the new thread, which keeps the object alive.
  static std::shared_ptr<EmbeddedAgent> Start(AgentSettings settings);

  // Returns within two seconds, and the log callback is not called again. If the thread is stuck,
  // it is left to end by itself.
  void Stop();

  // Whether it has stopped, or given up.
  bool ended();

  // Empty if it has stopped.
  std::optional<TriggerOutcome> Trigger(std::string_view name);

  void PassToLogCallback(LogLevel level, std::string_view line);

 private:
  EmbeddedAgent() = default;

  Status Serve(AgentOptions options);

  std::mutex mutex_;
  std::condition_variable changed_;
  Agent* agent_ = nullptr;
  bool stopping_ = false;
  bool ended_ = false;
  sonde_log_callback log_ = nullptr;
  void* log_context_ = nullptr;
  bool logging_ = false;
};

}  // namespace sonde
