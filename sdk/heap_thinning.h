// Bounds the cost of a memory recording by keeping fewer samples where there are already many.
// Each sample's weight comes from the interval that it was kept at, so estimates stay unbiased.
// Any thread may call it; it neither locks nor allocates.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdint>

#include "sdk/heap_hooks.h"

namespace sonde {

// Relaxed ordering is enough: any interval is right, as long as it is chosen before the draw.
class HeapThinning {
 public:
  static constexpr double kCrowdedRing = 0.75;

  // The chance that an allocation is sampled once the interval has doubled so many times.
  static double Probability(size_t size, double doublings) {
    return -std::expm1(-static_cast<double>(size) / (kHeapSampleInterval * std::exp2(doublings)));
  }

  // `site` stands for the place of the allocation, so that a busy one does not blur the others.
  // `ring_fill` is from 0 to 1.
  double Doublings(uint64_t site, double ring_fill) const {
    const double doublings =
        std::max({Excess(by_site_[Index(site)], 2048, 512), Excess(recent_, 32768, 4096),
                  Excess(live_, 32768, 4096), (ring_fill - kCrowdedRing) * 100});
    return std::min(doublings, kMostDoublings);
  }

  void CountSample(uint64_t site) {
    by_site_[Index(site)].fetch_add(1, std::memory_order_relaxed);
    recent_.fetch_add(1, std::memory_order_relaxed);
  }

  void SetLiveSamples(size_t count) { live_.store(count, std::memory_order_relaxed); }

  // Called once a second, by one thread.
  void Decay() {
    for (Counter& counter : by_site_) Halve(counter);
    Halve(recent_);
  }

 private:
  using Counter = std::atomic<uint32_t>;
  static constexpr int kSiteBits = 10;
  static constexpr double kMostDoublings = 30;

  static size_t Index(uint64_t site) { return site * 0x9e3779b97f4a7c15 >> (64 - kSiteBits); }

  // One doubling for each `step` samples beyond `allowance`.
  static double Excess(const Counter& counter, double allowance, double step) {
    return std::max(0.0, (counter.load(std::memory_order_relaxed) - allowance) / step);
  }

  static void Halve(Counter& counter) {
    counter.fetch_sub(counter.load(std::memory_order_relaxed) / 2, std::memory_order_relaxed);
  }

  std::array<Counter, 1 << kSiteBits> by_site_{};
  Counter recent_ = 0;
  Counter live_ = 0;
};

}  // namespace sonde
