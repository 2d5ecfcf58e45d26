// Uploads and then deletes what ended processes left in a shared data folder. Each slot is sent
// under its own identity, on a link of its own, one at a time. It belongs to its loop's thread, and
// has no timer while there is nothing to send.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "agent/agent.h"

namespace sonde {

class Leftovers {
 public:
  // `hello` describes the living agent. Must not outlive `loop` or `options`.
  Leftovers(EventLoop& loop, const AgentOptions& options, std::function<link::Hello()> hello);
  ~Leftovers();

  // Deletes the abandoned slots that never had a run, which takes no controller.
  void DeleteUnused();

  // Starts on the abandoned slots, unless it is at them already.
  void Upload();

 private:
  class Sender;

  EventLoop& loop_;
  const AgentOptions& options_;
  const std::function<link::Hello()> hello_;
  std::set<std::string> tried_;  // Not tried again by this process.
  std::unique_ptr<Sender> sender_;
  Timer next_;
};

}  // namespace sonde
