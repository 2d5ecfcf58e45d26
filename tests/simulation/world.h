// Virtual time, the events that are due in it, and the one source of chance. For one thread.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <random>

#include "base/clock.h"

namespace sonde {

// An event that is tied to one of these is dropped once its owner has let go of it.
using Lifetime = std::shared_ptr<const void>;
inline Lifetime NewLifetime() { return std::make_shared<char>(); }

class World {
 public:
  explicit World(uint64_t seed) : random_(seed) {}

  // The true time, which is also the controller's.
  WallTime now() const { return now_; }

  // Events of the same moment keep their order.
  void After(Duration delay, std::function<void()> event) {
    events_.emplace(now_ + std::max(delay, Duration(0)), std::move(event));
  }

  void After(Duration delay, const Lifetime& lifetime, std::function<void()> event) {
    After(delay, [owner = std::weak_ptr(lifetime), event = std::move(event)] {
      if (!owner.expired()) event();
    });
  }

  void Run(Duration span) {
    const WallTime end = now_ + span;
    while (!events_.empty() && events_.begin()->first <= end) {
      const auto due = events_.extract(events_.begin());
      now_ = due.key();
      due.mapped()();
    }
    now_ = end;
  }

  uint64_t Number(uint64_t below) { return random_() % below; }
  bool OneIn(uint64_t times) { return Number(times) == 0; }
  Duration Between(Duration least, Duration most) {
    return least + Duration(Number((most - least).count() + 1));
  }

  // While it is set, links and processes fail.
  bool stormy = true;

 private:
  std::mt19937_64 random_;
  WallTime now_{std::chrono::years(55)};
  std::multimap<WallTime, std::function<void()>> events_;
};

}  // namespace sonde
