// Knows nothing of the SDK. It and a child that does not exec each spin for half a second.
// With an argument, a thread spins instead, and main leaves by pthread_exit.
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

FRAME void in_parent(void) { spin(0.5); }
FRAME void in_child(void) { spin(0.501); }

static void* run(void* unused) {
  in_child();
  return unused;
}

int main(int argc, char** argv) {
  pthread_t thread;
  if (argc > 1 && pthread_create(&thread, NULL, run, argv) == 0) pthread_exit(NULL);
  if (fork() == 0) {
    in_child();
    return 0;
  }
  in_parent();
  int status = 0;
  wait(&status);
  return status != 0;
}
