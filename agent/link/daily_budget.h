// Counts the bytes uploaded in each day of the spool's clock, and keeps the count in the spool.
#pragma once

#include <cstdint>

#include "agent/spool/spool.h"

namespace sonde {

class DailyBudget {
 public:
  // A `limit` of 0 is none, and then nothing is stored.
  DailyBudget(Spool& spool, uint64_t limit);

  uint64_t spent() const { return Today() == day_ ? spent_ : 0; }
  uint64_t left() const;
  Duration UntilTomorrow() const { return kDay - spool_.elapsed() % kDay; }

  // Call it before sending, so that a crash cannot leave bytes uncounted.
  void Spend(uint64_t bytes);

 private:
  static constexpr Duration kDay = std::chrono::days(1);

  int64_t Today() const { return spool_.elapsed() / kDay; }

  Spool& spool_;
  uint64_t limit_;
  int64_t day_ = 0;
  uint64_t spent_ = 0;
};

}  // namespace sonde
