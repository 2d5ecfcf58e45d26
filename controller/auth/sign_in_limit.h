// Counts failed sign-ins by where they come from. Any thread may call it.
#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/clock.h"

namespace sonde {

inline constexpr int64_t kDefaultSignInFailures = 20;

// An IPv4 address, also when it is written as IPv6, or the /64 of an IPv6 address, since one host
// can use all of that.
std::string SourceOf(const std::string& address);

class SignInLimit {
 public:
  // Past `max_sources`, the one that has been quiet longest is forgotten.
  explicit SignInLimit(size_t max_sources = 65536) : max_sources_(max_sources) {}

  // A source may fail this often at once, and then as often each minute. Zero is no limit.
  void SetFailuresPerMinute(int64_t failures);

  // How long `address` has to wait, if this failure is one too many.
  std::optional<Duration> CountFailure(const std::string& address, BootTime now);

 private:
  struct Source {
    std::string name;
    BootTime forgiven;  // When all of its failures will have been.
    bool reported = false;
  };

  const size_t max_sources_;
  std::mutex mutex_;
  int64_t failures_ = kDefaultSignInFailures;
  std::list<Source> sources_;  // The latest to fail comes first.
  std::unordered_map<std::string, std::list<Source>::iterator> by_name_;
};

}  // namespace sonde
