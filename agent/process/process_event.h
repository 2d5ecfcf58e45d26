// What the kernel reports about processes while a recording runs.
#pragma once

#include <sys/types.h>

#include <vector>

#include "agent/process/address_space.h"

namespace sonde {

struct ProcessEvent {
  enum class Kind {
    kFork,  // `pid` is the new process.
    kExec,
    kMap,
    kMainThreadExit,
    kLost,  // Some events, of any process, were dropped.
  };

  Kind kind = Kind::kLost;
  EventTime time = 0;
  pid_t pid = 0;
  pid_t parent = 0;
  MappedRegion region;
};

class ProcessEventSource {
 public:
  virtual ~ProcessEventSource() = default;

  // The events not yet given, oldest first, with all that happened before the call.
  virtual std::vector<ProcessEvent> Take() = 0;
};

}  // namespace sonde
