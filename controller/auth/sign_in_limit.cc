#include "controller/auth/sign_in_limit.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/log.h"

namespace sonde {

std::string SourceOf(const std::string& address) {
  in6_addr parsed{};
  const std::string without_zone = address.substr(0, address.find('%'));
  if (inet_pton(AF_INET6, without_zone.c_str(), &parsed) != 1) return address;
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (IN6_IS_ADDR_V4MAPPED(&parsed)) {
    return inet_ntop(AF_INET, &parsed.s6_addr[12], text.data(), text.size());
  }
  std::fill_n(&parsed.s6_addr[8], 8, 0);
  return std::string(inet_ntop(AF_INET6, &parsed, text.data(), text.size())) + "/64";
}

void SignInLimit::SetFailuresPerMinute(int64_t failures) {
  const std::lock_guard lock(mutex_);
  failures_ = failures;
}

std::optional<Duration> SignInLimit::CountFailure(const std::string& address, BootTime now) {
  constexpr Duration kMinute = std::chrono::minutes(1);
  const std::string name = SourceOf(address);
  const std::lock_guard lock(mutex_);
  if (failures_ == 0) return std::nullopt;

  if (const auto found = by_name_.find(name); found != by_name_.end()) {
    sources_.splice(sources_.begin(), sources_, found->second);
  } else {
    sources_.push_front({name, now});
    by_name_[name] = sources_.begin();
  }
  if (sources_.size() > max_sources_) {
    by_name_.erase(sources_.back().name);
    sources_.pop_back();
  }

  Source& source = sources_.front();
  if (source.forgiven <= now) source.reported = false;
  const BootTime forgiven = std::max(source.forgiven, now) + kMinute / failures_;
  if (forgiven <= now + kMinute) {
    source.forgiven = forgiven;
    return std::nullopt;
  }
  if (!std::exchange(source.reported, true)) {
    Log(LogLevel::kWarning, "{} fails to sign in more than {} times a minute", name, failures_);
  }
  return forgiven - (now + kMinute);
}

}  // namespace sonde
