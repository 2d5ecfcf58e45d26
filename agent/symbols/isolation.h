// Runs work that may crash, hang or eat memory in a child process. Any thread may call it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace sonde {

// What isolated work can do to its surroundings.
struct Outlet {
  // What is sent arrives even if the work fails later.
  std::function<void(std::string_view)> send;
  // From here on, the work may only compute and send: it opens no file and reaches no process.
  std::function<void()> seal;
};

struct Isolation {
  // Without a child the work runs on the calling thread, and none of the limits apply.
  bool use_child = true;
  size_t memory = size_t{1} << 30;  // Beyond what the parent has. Mapped files do not count.
  int kept_fd = -1;                 // The child has no other descriptor of ours.
  std::function<bool()> is_late;    // Asked several times a second. True ends the child.
};

// Appends what `work` sends to `output`. The child starts as a copy of this process with one
// thread, so `work` must take no lock that another thread uses. Being late is ErrorKind::kLimit,
// and having no child is ErrorKind::kUnavailable.
Status RunIsolated(const Isolation& isolation, const std::function<void(const Outlet&)>& work,
                   std::string& output);

}  // namespace sonde
