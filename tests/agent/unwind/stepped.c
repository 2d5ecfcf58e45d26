// Passes through every kind of frame, in few instructions. It is run one instruction at a time.
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

static volatile int total;

FRAME int leaf(int n) { return n * 3 + 1; }

FRAME void fill(volatile char* bytes, int size) {
  for (int i = 0; i < size; i++) bytes[i] = (char)i;
}

// Its early return comes before its prologue.
FRAME int saves_registers(int a, int b, int c) {
  if (a == 0) return b;
  const int x = leaf(a);
  const int y = leaf(b + x);
  return leaf(c + y) + x * a + y * b + c;
}

FRAME int large_frame(int n) {
  volatile char bytes[5000];
  fill(bytes, n);
  return bytes[1];
}

FRAME int recurses(int depth) {
  if (depth == 0) return leaf(0);
  total += recurses(depth - 1);
  return total;
}

FRAME int tail_calls(int n) { return saves_registers(n, leaf(n), 3); }

FRAME int realigned(int size) {
  volatile char variable[size];
  volatile char fixed[64] __attribute__((aligned(64)));
  fill(variable, size);
  fill(fixed, 2);
  return variable[1] + fixed[1];
}

// Its own frame is found through rbp, which the function above must therefore give back.
FRAME int variable_frame(int size) {
  volatile char variable[size];
  fill(variable, size);
  return realigned(size) + variable[1];
}

static int compare(const void* a, const void* b) {
  return leaf(*(const int*)a) - leaf(*(const int*)b);
}

FRAME void is_called_back(void) {
  int numbers[] = {3, 1, 2};
  qsort(numbers, 3, sizeof numbers[0], compare);
}

// None of these reads a clock in a loop that a tick would restart.
FRAME void uses_vdso(void) {
  struct timespec now;
  unsigned cpu;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  getcpu(&cpu, NULL);
  total += (int)time(NULL) & 1;
}

FRAME void forks(void) {
  const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child == 0) _exit(0);
  waitpid(child, NULL, 0);
}

static void handle(int signal) { total += leaf(signal); }

FRAME void takes_signal(int flags) {
  const struct sigaction action = {.sa_handler = handle, .sa_flags = flags | SA_RESTART};
  sigaction(SIGUSR1, &action, NULL);
  kill(getpid(), SIGUSR1);
  total++;
}

// The call is its last instruction.
FRAME __attribute__((noreturn)) void leaves(void) { exit(0); }

int main(void) {
  static char other_stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
  for (int round = 0; round < 2; round++) {
    takes_signal(round == 0 ? 0 : SA_ONSTACK);
    total += saves_registers(0, 1, 2) + saves_registers(1, 2, 3);
    total += large_frame(2) + recurses(3) + tail_calls(1) + variable_frame(3);
    is_called_back();
    uses_vdso();
    forks();
  }
  leaves();
}
