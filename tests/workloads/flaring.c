// Is calm, then misbehaves on a signal.
//   calm     `smoulder` uses about 5% of a CPU
//   SIGUSR1  from then on `smoulder` never runs again, and `blaze` runs in enough threads to get a
//            good part of a CPU even on a loaded machine
//   SIGUSR2  64 MiB become resident
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "spin.h"

static volatile sig_atomic_t hot, greedy;

static void on_signal(int number) { *(number == SIGUSR1 ? &hot : &greedy) = 1; }

FRAME void smoulder(void) { spin(0.010); }
FRAME void blaze(void) { spin(0.020); }

static void* burn(void* unused) {
  while (hot) blaze();
  return unused;
}

int main(void) {
  enum { kHoard = 64 << 20, kPage = 4096, kThreads = 8 };
  static volatile char hoard[kHoard];
  signal(SIGUSR1, on_signal);
  signal(SIGUSR2, on_signal);
  for (;;) {
    if (greedy) {
      for (int i = 0; i < kHoard; i += kPage) hoard[i] = hoard[i] + 1;
      greedy = 0;
    }
    if (hot) {
      pthread_t thread;
      for (int i = 1; i < kThreads; i++) pthread_create(&thread, NULL, burn, NULL);
      burn(NULL);
    }
    smoulder();
    usleep(190000);
  }
}
