// Keeps the plans in force parsed, for as long as the store says that none has changed. Any thread
// may call it.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "base/result.h"

namespace sonde {

class PlanSet;
class Store;

class PlanCache {
 public:
  Result<std::shared_ptr<const PlanSet>> Get(Store& store);

 private:
  std::mutex mutex_;
  int64_t version_ = 0;
  std::shared_ptr<const PlanSet> set_;
};

}  // namespace sonde
