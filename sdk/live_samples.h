// The stacks and labels of the allocations in a LiveTable, in bounded memory. For one thread.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "agent/recorder/sampler.h"
#include "sdk/live_table.h"

namespace sonde {

class LiveSamples {
 public:
  // `table` must outlive this.
  explicit LiveSamples(const LiveTable& table) : table_(table) {}

  // Copies the sample of the entry `id`. False if there is no room.
  bool Keep(LiveTable::Id id, const Sample& sample);

  // Lets go of those that have been freed.
  void Sweep();

  // Passes on all that are still live.
  void Snapshot(SampleSink& sink);

  size_t size() const { return allocations_.size(); }

 private:
  struct Origin;  // What the allocations of one stack and label set share.
  struct Allocation {
    LiveTable::Id id = 0;
    int64_t weight = 0;
    int64_t events = 0;
    std::shared_ptr<const Origin> origin;
  };

  const LiveTable& table_;
  std::unordered_map<size_t, Allocation> allocations_;  // By slot, which bounds their number.
  std::unordered_map<std::string, std::shared_ptr<const Origin>> origins_;
  size_t bytes_ = 0;  // Roughly what `origins_` takes.
};

}  // namespace sonde
