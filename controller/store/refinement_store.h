// The part of the Store that holds refinements and their cuts.
#pragma once

#include "controller/store/store.h"

namespace sonde {

class RefinementStore {
 public:
  virtual ~RefinementStore() = default;
};

}  // namespace sonde
