// The runs that the controller has ordered and that are not yet started. Those that have to wait
// are kept in the spool, for the rest of this boot. One thread at a time may use it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/spool/spool.h"

namespace sonde {

class WaitingRuns {
 public:
  WaitingRuns(Spool& spool, std::string boot_id);

  // Replaces them all. Each wait counts from the next call of TakeDue.
  void Set(std::vector<link::RunOrder> orders) { told_ = std::move(orders); }

  struct Due {
    link::RunOrder order;
    Duration late;
  };
  // In the controller's order. A cancelled run is due at once.
  std::vector<Due> TakeDue(BootTime now);

  // Brings the spool up to date. Call it once those that were due are stored as runs.
  void Store();

  std::optional<BootTime> next() const;

 private:
  Spool& spool_;
  const std::string boot_id_;
  std::optional<std::vector<link::RunOrder>> told_;
  std::vector<link::RunOrder> orders_;  // Their `starts_in` counts from the boot.
  bool changed_ = false;
};

}  // namespace sonde
