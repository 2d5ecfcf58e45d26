// Spends its time in the vDSO and in the PLT. Build it with -fno-builtin.
// Usage: clock_calls SECONDS
#include <stdlib.h>

#include "spin.h"

int main(int argc, char** argv) {
  const double seconds = argc > 1 ? atof(argv[1]) : 1;
  volatile int sum = 0;
  while (thread_seconds() < seconds) {
    struct timespec now;
    for (int i = 0; i < 10000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
    for (int i = 0; i < 200000; i++) sum = abs(sum);
  }
  return sum;
}
