// What this process had mapped at any recent time. The kernel tells an ordinary user of no changes,
// so this compares listings, and uses the loader's counts to know what it cannot have missed. For
// one thread at a time.
#pragma once

#include <deque>
#include <memory>

#include "agent/process/process_table.h"

namespace sonde {

class OwnMappings {
 public:
  // Brings the knowledge up to now. It reads /proc only after a change, or when `is_doubted`.
  Status Refresh(bool is_doubted = false);

  // Holds only the mappings that were certainly there at `time`. Lasts until the next Sweep.
  Process& At(EventTime time);

  // Forgets what ended before the previous call.
  void Sweep();

 private:
  // The process at one instant.
  struct Listing {
    EventTime time = 0;
    uint64_t loads = 0;  // The loader's counts.
    uint64_t unloads = 0;
    std::vector<MappedRegion> regions;
    // An address in the code of each library, in the order of their loading.
    std::vector<ProcessAddress> libraries;
    size_t permanent = 0;  // How many of the first are never unloaded.
  };
  // The time after the previous one's end.
  struct Interval {
    EventTime end = 0;
    std::shared_ptr<Process> process;
  };

  static std::vector<MappedRegion> RegionsThroughout(const Listing& before, const Listing& after);

  Listing listing_;
  std::shared_ptr<Process> current_;  // Of `listing_`.
  std::deque<Interval> intervals_;
  EventTime forgotten_until_ = 0;
  EventTime last_sweep_ = 0;
  std::shared_ptr<Process> unknown_;
};

}  // namespace sonde
