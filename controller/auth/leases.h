// The links and waiting requests that depend on a credential, so that they end when it does. Any
// thread may call it.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"

namespace sonde {

struct LeaseTerms {
  std::string secret_hash;
  std::optional<WallTime> expires;
  // Called at most once, on any thread, and possibly just after the lease was dropped.
  std::function<void(const std::string& why)> end;
};

// In force until it is dropped.
using Lease = std::shared_ptr<const LeaseTerms>;

class Leases {
 public:
  // Check the credential after this, not before, so that no revocation falls in between.
  [[nodiscard]] Lease Hold(LeaseTerms terms);

  void End(const std::set<std::string>& secret_hashes, const std::string& why);
  void EndExpired(WallTime now);

 private:
  void EndThose(const std::function<bool(const LeaseTerms&)>& chosen, const std::string& why);

  std::mutex mutex_;
  std::vector<std::weak_ptr<const LeaseTerms>> held_;
  size_t tidy_at_ = 0;
};

}  // namespace sonde
