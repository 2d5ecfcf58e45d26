// Is calm, then misbehaves on a signal.
//   calm     `smoulder` uses about 5% of a CPU
//   SIGUSR1  from then on `blaze` uses all that it can get, and `smoulder` never runs again
//   SIGUSR2  64 MiB become resident
#include <signal.h>
#include <unistd.h>

#include "spin.h"

static volatile sig_atomic_t hot, greedy;

static void on_signal(int number) { *(number == SIGUSR1 ? &hot : &greedy) = 1; }

FRAME void smoulder(void) { spin(0.010); }
FRAME void blaze(void) { spin(0.020); }

int main(void) {
  enum { kHoard = 64 << 20, kPage = 4096 };
  static volatile char hoard[kHoard];
  signal(SIGUSR1, on_signal);
  signal(SIGUSR2, on_signal);
  for (;;) {
    if (greedy) {
      for (int i = 0; i < kHoard; i += kPage) hoard[i] = hoard[i] + 1;
      greedy = 0;
    }
    if (hot) {
      blaze();
    } else {
      smoulder();
      usleep(190000);
    }
  }
}
