// Changes its threads, mappings and children in the way that MODE names.
// Usage: lifecycle threads LIBRARY PROGRAM...  On SIGUSR1: a new thread, dlopen, then exec.
//        lifecycle orphans                     Its main thread exits, and another spins on.
//        lifecycle children COUNT              Each runs for 5 ms. Prints all CPU time, in ns.
//        lifecycle libraries LIBRARY...        Spins under a frame in each, among 60,000 mappings.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

typedef void Relay(void* const* rest, double seconds);

FRAME void* old_thread(void* unused) {
  spin(600);
  return unused;
}

FRAME void* new_thread(void* unused) {
  pthread_setname_np(pthread_self(), "newcomer");
  spin(0.1);
  return unused;
}

FRAME void brief_work(void) { spin(0.005 - thread_seconds()); }

static void* relay_in(const char* library) {
  void* handle = dlopen(library, RTLD_NOW);
  if (!handle) exit(1);
  return dlsym(handle, "relay");
}

FRAME void threads(char** arguments) {
  pthread_t thread;
  sigset_t go;
  sigemptyset(&go);
  sigaddset(&go, SIGUSR1);
  sigprocmask(SIG_BLOCK, &go, NULL);
  pthread_create(&thread, NULL, old_thread, NULL);
  sigwaitinfo(&go, NULL);
  pthread_create(&thread, NULL, new_thread, NULL);
  pthread_join(thread, NULL);
  ((Relay*)relay_in(arguments[0]))((void*[]){NULL}, 0.1);
  execv(arguments[1], arguments + 1);
}

FRAME void children(int count) {
  for (int i = 0; i < count; i++) {
    if (fork() == 0) {
      execl("/proc/self/exe", "lifecycle", "child", NULL);
      _exit(1);
    }
    wait(NULL);
  }
  struct rusage usage;
  getrusage(RUSAGE_CHILDREN, &usage);
  printf("%.0f\n", 1e9 * (thread_seconds() + usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                       1e3 * (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec));
}

FRAME void libraries(char** paths, int count) {
  // Neighbours differ in protection, so that the kernel does not merge them.
  for (int i = 0; i < 60000; i++) {
    const int protection = i % 2 ? PROT_READ | PROT_EXEC : PROT_READ;
    if (mmap(NULL, 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) exit(1);
  }
  void** relays = calloc(count + 1, sizeof *relays);
  for (int i = 0; i < count; i++) relays[i] = relay_in(paths[i]);
  ((Relay*)relays[0])(relays + 1, 1);
  free(relays);
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  if (strcmp(argv[1], "threads") == 0) threads(argv + 2);
  if (strcmp(argv[1], "children") == 0) children(atoi(argv[2]));
  if (strcmp(argv[1], "child") == 0) brief_work();
  if (strcmp(argv[1], "libraries") == 0) libraries(argv + 2, argc - 2);
  if (strcmp(argv[1], "orphans") == 0) {
    pthread_t thread;
    pthread_create(&thread, NULL, old_thread, NULL);
    pthread_exit(NULL);
  }
  KEEP_FRAME();
}
