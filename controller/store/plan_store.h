// The part of the Store that holds schedules and triggers.
#pragma once

#include "controller/store/store.h"

namespace sonde {

class PlanStore {
 public:
  virtual ~PlanStore() = default;
};

}  // namespace sonde
