#include "controller/plans/plan_cache.h"

#include "controller/plans/coverage.h"

namespace sonde {

Result<std::shared_ptr<const PlanSet>> PlanCache::Get(Store& store) {
  // Before the plans, so that a change in between is loaded again rather than missed.
  SONDE_ASSIGN(const int64_t version, store.plans().Version());
  {
    const std::lock_guard lock(mutex_);
    if (set_ && version_ == version) return set_;
  }
  SONDE_ASSIGN(PlanSet set, PlanSet::Load(store));
  const std::lock_guard lock(mutex_);
  version_ = version;
  set_ = std::make_shared<const PlanSet>(std::move(set));
  return set_;
}

}  // namespace sonde
