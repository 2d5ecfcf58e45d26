#include "controller/auth/leases.h"

namespace sonde {

Lease Leases::Hold(LeaseTerms terms) {
  Lease lease = std::make_shared<LeaseTerms>(std::move(terms));
  const std::lock_guard lock(mutex_);
  if (held_.size() >= tidy_at_) {
    std::erase_if(held_, [](const auto& held) { return held.expired(); });
    tidy_at_ = 2 * held_.size() + 64;
  }
  held_.emplace_back(lease);
  return lease;
}

void Leases::End(const std::set<std::string>& secret_hashes, const std::string& why) {
  EndThose([&](const LeaseTerms& terms) { return secret_hashes.contains(terms.secret_hash); }, why);
}

void Leases::EndExpired(WallTime now) {
  EndThose([&](const LeaseTerms& terms) { return terms.expires && *terms.expires <= now; },
           "the token has expired");
}

void Leases::EndThose(const std::function<bool(const LeaseTerms&)>& chosen,
                      const std::string& why) {
  std::vector<Lease> ending;
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(held_, [&](const auto& held) {
      Lease lease = held.lock();
      if (lease && !chosen(*lease)) return false;
      if (lease) ending.push_back(std::move(lease));
      return true;
    });
  }
  for (const Lease& lease : ending) lease->end(why);
}

}  // namespace sonde
