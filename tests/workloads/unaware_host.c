// Does what could trip the SDK, which it does not link. Exits with 0 if it came to no harm.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "spin.h"

enum { kFirst = 3, kEnd = 400 };

FRAME void after_closing(void) { spin(0.4); }

// Takes every number for an eventfd, which fstat cannot tell from one of Sonde's.
static int reuse_descriptors(void) {
  spin(0.015);
  for (int fd = kFirst; fd < kEnd; ++fd) close(fd);
  int mine[kEnd];
  for (int i = 0; i < kEnd; ++i) mine[i] = eventfd(7, EFD_NONBLOCK);
  after_closing();
  getchar();
  int harmed = 0;
  for (int i = 0; i < kEnd; ++i) {
    eventfd_t value = 0;
    harmed += eventfd_read(mine[i], &value) != 0 || value != 7;
  }
  return harmed != 0;
}

static int wait_for_signals(void) {
  sigset_t set;
  sigfillset(&set);
  sigprocmask(SIG_BLOCK, &set, NULL);
  sigemptyset(&set);
  int interrupted = 0;
  for (int i = 0; i < 10; ++i) {
    spin(0.03);
    const struct timespec moment = {0, 1000000};
    interrupted += ppoll(NULL, 0, &moment, &set) != 0;
  }
  return interrupted > 1;
}

static int leave_by_pthread_exit(const char* library) {
  int (*start)(const char*, int) = dlsym(dlopen(library, RTLD_NOW), "sonde_record_start");
  if (start == NULL || start("cpu", 0) != 0) return 1;
  pthread_exit(NULL);
}

int main(int argc, char** argv) {
  if (argc > 2) return leave_by_pthread_exit(argv[2]);
  return argc > 1 && strcmp(argv[1], "reuse") == 0 ? reuse_descriptors() : wait_for_signals();
}
