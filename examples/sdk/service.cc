// Joins a fleet, and labels its work by tenant. It serves until it is killed.
//   SONDE_CONTROLLER=https://HOST:7420 SONDE_AGENT_TOKEN=$(cat agent.token) ./service
//   sonde session start --agents service=primes --wait --by tenant -o -
#include <cstdio>
#include <sonde/sonde.hpp>

namespace {

int CountPrimes(int below) {
  int count = 0;
  for (int number = 2; number < below; ++number) {
    int divisor = 2;
    while (divisor * divisor <= number && number % divisor != 0) ++divisor;
    count += divisor * divisor > number ? 1 : 0;
  }
  return count;
}

volatile int answer = 0;

void Serve(const char* tenant, int size) {
  const sonde::ScopedLabel label("tenant", tenant);
  answer = CountPrimes(size);
}

}  // namespace

int main() {
  sonde::Options options;
  options.service = "primes";
  options.log = [](void*, int, const char* line) { std::fprintf(stderr, "sonde: %s\n", line); };
  const sonde::Agent agent(options);
  if (!agent) std::fprintf(stderr, "serving without a profiler: %s\n", sonde::LastError());

  while (answer >= 0) {
    Serve("acme", 200000);
    Serve("globex", 80000);
  }
}
