// Records itself while it does what in-process profilers are known to break. It exits with 1, and
// says why, if it finds itself harmed. The twins are twin.c.
// Usage: signal_host SCENE OUTPUT [TWIN TWIN]
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <sonde/sonde.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#include "spin.h"

#define EXPECT(condition)                                                             \
  do {                                                                                \
    if (!(condition)) {                                                               \
      fprintf(stderr, "line %d: not %s; errno %d; %s\n", __LINE__, #condition, errno, \
              sonde_last_error());                                                    \
      _exit(1);                                                                       \
    }                                                                                 \
  } while (false)

static const char* output;
static char** twins;
static std::atomic<bool> done;
static std::atomic<int> signals_handled;

static void Start() { EXPECT(sonde_record_start("cpu", 1000) == 0); }
static void Stop() { EXPECT(sonde_record_stop(output) == 0); }

static pthread_t Spawn(void (*body)(), size_t stack = 1 << 20) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack);
  pthread_t thread;
  const auto run = [](void* function) -> void* {
    reinterpret_cast<void (*)()>(function)();
    return nullptr;
  };
  EXPECT(pthread_create(&thread, &attributes, run, reinterpret_cast<void*>(body)) == 0);
  return thread;
}

static void Join(std::initializer_list<pthread_t> threads) {
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
}

static bool HasTimers() {
  FILE* timers = fopen("/proc/self/timers", "re");
  if (timers == nullptr) return false;
  const bool has_any = fgetc(timers) != EOF;
  fclose(timers);
  return has_any;
}

static void Handle(int signal, void (*handler)(int), int flags = 0) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  EXPECT(sigaction(signal, &action, nullptr) == 0);
}

static void UseAlternateStack(size_t size) {
  const stack_t stack{malloc(size), 0, size};
  EXPECT(sigaltstack(&stack, nullptr) == 0);
}

static void RunTwin(int which, double seconds) {
  void* library = dlopen(twins[which], RTLD_NOW);
  EXPECT(library != nullptr);
  reinterpret_cast<void (*)(double)>(dlsym(library, "run"))(seconds);
  dlclose(library);
}

extern "C" {

FRAME void sixty() { spin(0.060); }
FRAME void thirty() { spin(0.030); }
FRAME void ten() { spin(0.010); }
FRAME void leaf() { spin(0.3); }

// Each frame takes over 1 KiB.
FRAME void descend(int depth) {
  volatile char locals[1024];
  locals[0] = 0;
  depth > 1 ? descend(depth - 1) : leaf();
  (void)locals[0];
}

FRAME void old_thread() {
  while (!done) usleep(1000);
  spin(0.5);
}
FRAME void new_thread() { spin(0.5); }
FRAME void small_thread() { spin(0.3); }
FRAME void in_handler(int /*signal*/) { spin(0.3); }
FRAME void in_coroutine() { spin(0.3); }

FRAME void raises() {
  raise(SIGUSR1);
  KEEP_FRAME();
}

FRAME void blocks_signals() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  spin(0.5);
  pthread_sigmask(SIG_UNBLOCK, &all, nullptr);
}

FRAME void calls_first_twin(double seconds) {
  RunTwin(0, seconds);
  KEEP_FRAME();
}

FRAME void calls_second_twin(double seconds) {
  RunTwin(1, seconds);
  KEEP_FRAME();
}

}  // extern "C"

static void Split() {
  Start();
  for (int round = 0; round < 15; ++round) sixty(), thirty(), ten();
  Stop();
}

static void Deep() {
  if (geteuid() == 0) EXPECT(setgid(65534) == 0 && setuid(65534) == 0);
  prctl(PR_SET_DUMPABLE, 0);
  Start();
  Join({Spawn([] { descend(200); })});
  descend(200);
  Stop();
}

static void Threads() {
  const pthread_t old = Spawn(old_thread);
  Start();
  done = true;
  Join({old, Spawn(new_thread), Spawn(blocks_signals)});
  Stop();
  EXPECT(!HasTimers());
}

static void Twins() {
  Start();
  for (const double seconds : {0.2, 0.02, 0.002}) {
    for (double spent = 0; spent < 0.2; spent += seconds) {
      calls_first_twin(seconds);
      calls_second_twin(seconds);
    }
  }
  Stop();
}

static void Churn() {
  static std::atomic<int> count;
  static std::atomic<int> satisfied;
  static std::atomic<bool> is_last_recording;
  const auto churn = [] {
    const int number = count++;
    char name[16];
    snprintf(name, sizeof name, "churn%d", number);
    prctl(PR_SET_NAME, name);
    for (double enough = 0; !done;) {
      try {
        throw number;
      } catch (int) {
      }
      void* frames[16];
      backtrace(frames, 16);
      dl_iterate_phdr([](dl_phdr_info*, size_t, void*) { return 0; }, nullptr);
      void* volatile block = malloc(100'000);
      free(block);
      RunTwin(number % 2, 0);
      if (enough == 0 && is_last_recording) enough = thread_seconds() + 0.1;
      if (enough > 0 && thread_seconds() > enough) ++satisfied, enough = -1;
    }
  };
  pthread_t threads[8];
  for (pthread_t& thread : threads) thread = Spawn(churn);
  for (int round = 0; round < 3; ++round) Start(), ten(), Stop();
  Start();
  is_last_recording = true;
  while (satisfied < 8) usleep(1000);
  Stop();
  done = true;
  for (const pthread_t thread : threads) Join({thread});
}

static void Forks() {
  // Each touched page makes a fork copy a page table, as if all 2 GiB were in use.
  constexpr size_t kSize = size_t{2} << 30;
  auto* memory = static_cast<char*>(mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  EXPECT(memory != MAP_FAILED);
  madvise(memory, kSize, MADV_NOHUGEPAGE);
  for (size_t at = 0; at < kSize; at += 4096) {
    if (at % (1 << 20) == 0) memory[at] = 1;
    EXPECT(static_cast<volatile char*>(memory)[at] <= 1);
  }
  Start();
  for (int round = 0; round < 10; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      EXPECT(!HasTimers());
      RunTwin(0, 0.01);
      if (round == 0) Start(), thirty(), sixty(), Stop();
      _exit(0);
    }
    int status = -1;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    FILE* pipe = popen("echo x", "r");
    EXPECT(pipe != nullptr && fgetc(pipe) == 'x' && pclose(pipe) == 0);
    EXPECT(system("exit 7") == 7 << 8);
  }
  EXPECT(sonde_record_stop(nullptr) == 0);
}

// Most of the CPU time is spent entering and leaving the calls, so that is where timers run out.
static void BlockingCalls() {
  const auto wait = [] {
    int sockets[2];
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    const timeval limit{0, 1};  // With a time limit, recv is never restarted.
    setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    const int epoll = epoll_create1(0);
    pollfd idle{sockets[0], POLLIN, 0};
    epoll_event event;
    const timespec brief{0, 1000};
    long calls = 0;
    for (; !done; calls += 404) {
      for (int i = 0; i < 200; ++i) EXPECT(nanosleep(&brief, nullptr) == 0);
      for (int i = 0; i < 200; ++i) EXPECT(ppoll(&idle, 1, &brief, nullptr) == 0);
      EXPECT(poll(&idle, 1, 1) == 0);
      EXPECT(epoll_wait(epoll, &event, 1, 1) == 0 && epoll_wait(epoll, &event, 1, 0) == 0);
      EXPECT(recv(sockets[0], &event, 1, 0) == -1 && errno == EAGAIN);
    }
    printf("%ld calls\n", calls);
  };
  prctl(PR_SET_TIMERSLACK, 1);
  Start();
  const auto threads = {Spawn(wait), Spawn(wait), Spawn(wait), Spawn(wait)};
  for (int round = 0; round < 10; ++round) {
    *static_cast<volatile int*>(&errno) = EDOM;
    sixty();
    EXPECT(*static_cast<volatile int*>(&errno) == EDOM);
  }
  done = true;
  Join(threads);
  Stop();
}

static void OwnSignals() {
  const auto count = [](int) { ++signals_handled; };
  Handle(SIGPROF, count, SA_RESTART);
  const itimerval every{{0, 10'000}, {0, 10'000}};
  setitimer(ITIMER_PROF, &every, nullptr);
  Start();
  while (signals_handled < 20) ten();
  const itimerval never{};
  setitimer(ITIMER_PROF, &never, nullptr);
  Handle(SIGURG, count, SA_RESTART);  // The one that Sonde had taken.
  leaf();
  Stop();
  signals_handled = 0;
  raise(SIGPROF);
  raise(SIGURG);
  EXPECT(signals_handled == 2);
}

static void SmallStacks() {
  Start();
  UseAlternateStack(2048);  // The least that the kernel takes, and too small for a signal.
  leaf();
  Join({Spawn(small_thread, PTHREAD_STACK_MIN)});
  Stop();
}

static void OtherStacks() {
  constexpr size_t kSize = 64 << 10;
  auto* stack = static_cast<char*>(
      mmap(nullptr, 2 * kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(stack + kSize, kSize, PROT_NONE);
  UseAlternateStack(kSize);
  Handle(SIGUSR1, in_handler, SA_ONSTACK);
  Start();
  raises();
  ucontext_t caller;
  ucontext_t coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack = {stack, 0, kSize};
  coroutine.uc_link = &caller;
  makecontext(&coroutine, in_coroutine, 0);
  swapcontext(&caller, &coroutine);
  Stop();
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*play)();
  } scenes[] = {{"split", Split},
                {"deep", Deep},
                {"threads", Threads},
                {"twins", Twins},
                {"churn", Churn},
                {"forks", Forks},
                {"blocking_calls", BlockingCalls},
                {"own_signals", OwnSignals},
                {"small_stacks", SmallStacks},
                {"other_stacks", OtherStacks}};
  EXPECT(argc >= 3);
  output = argv[2];
  twins = argv + 3;
  for (const auto& scene : scenes) {
    if (strcmp(scene.name, argv[1]) != 0) continue;
    scene.play();
    fflush(stdout);
    _exit(0);  // A leak checker cannot look into a process that has changed its user.
  }
  return 2;
}
