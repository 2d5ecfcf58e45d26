// What it costs to set and clear a thread label through libsonde, in calls of clock_gettime.
#include <sonde/sonde.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace {

double Nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

// The best of many short rounds, which a busy machine disturbs least.
template <typename Body>
double Cost(const Body& body) {
  constexpr int kRounds = 200;
  constexpr int kCalls = 10'000;
  double best = 1e18;
  for (int round = 0; round < kRounds; ++round) {
    const double start = Nanoseconds();
    for (int i = 0; i < kCalls; ++i) body();
    best = std::min(best, (Nanoseconds() - start) / kCalls);
  }
  return best;
}

void Report(const char* what, double clock) {
  const double cost = Cost([] {
    if (sonde_label_set("tenant", "acme-industries") != 0 || sonde_label_clear("tenant") != 0) {
      std::abort();
    }
  });
  std::printf("set and clear, %s: %.1f ns, %.2f times clock_gettime\n", what, cost, cost / clock);
}

}  // namespace

int main() {
  const double clock = Cost([] {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
  });
  std::printf("clock_gettime: %.1f ns\n", clock);
  Report("the only label", clock);
  for (const char* key : {"route", "method", "region", "user"}) sonde_label_set(key, "some value");
  Report("beside four others", clock);
}
