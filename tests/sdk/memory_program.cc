// Allocates known amounts under a local recording. Usage: memory SCENARIO KIND OUTPUT
#include <dlfcn.h>
#include <malloc.h>
#include <sonde/sonde.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string_view>
#include <thread>

#define NAMED extern "C" [[gnu::noipa]]

// NOLINTBEGIN(clang-analyzer-*,bugprone-macro-parentheses): it leaks on purpose.
namespace {

constexpr size_t kMegabyte = 1'000'000;
constexpr std::align_val_t kAlignment{256};
const char* kind;

void Require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "%s: %s\n", what, sonde_last_error());
  std::_Exit(1);
}

void Start() { Require(sonde_record_start(kind, 0) == 0, "sonde_record_start"); }

[[gnu::noipa]] void* Use(void* block) {
  Require(block != nullptr, "no memory");
  return block;
}

void* PosixMemalign(size_t size) {
  void* block = nullptr;
  Require(posix_memalign(&block, 256, size) == 0, "posix_memalign");
  return block;
}

}  // namespace

NAMED void LeakBefore() {
  for (int i = 0; i < 50; ++i) Use(malloc(kMegabyte));
}

NAMED void Leak() {
  for (int i = 0; i < 10'000; ++i) Use(malloc(10'000));
}

NAMED void Churn() {
  for (int i = 0; i < 200'000; ++i) free(Use(malloc(10'000)));
}

// Each allocates 200 MB.
#define SIZE(name, size)                                                         \
  NAMED void name() {                                                            \
    for (size_t i = 0; i < 200 * kMegabyte / size; ++i) free(Use(malloc(size))); \
  }
SIZE(Tiny, 40)
SIZE(Small, 1000)
SIZE(Medium, 50'000)
SIZE(Large, 10'000'000)

// Keep* leaks 10 MB, and Drop* frees 10 MB, in blocks that are all but sure to be sampled.
#define FOR_EACH_FORM(FORM)                                                      \
  FORM(Malloc, malloc(n), free(p))                                               \
  FORM(Calloc, calloc(n / 8, 8), free(p))                                        \
  FORM(Realloc, realloc(Use(malloc(0)), n), p = realloc(p, 0))                   \
  FORM(Reallocarray, reallocarray(nullptr, n / 8, 8), p = reallocarray(p, 0, 8)) \
  FORM(PosixMemalign, PosixMemalign(n), free(p))                                 \
  FORM(AlignedAlloc, aligned_alloc(64, n), free(p))                              \
  FORM(Memalign, memalign(256, n), free(p))                                      \
  FORM(Valloc, valloc(n), free(p))                                               \
  OPERATORS(FORM, Object, operator new, operator delete)                         \
  OPERATORS(FORM, Array, operator new[], operator delete[])
#define OPERATORS(FORM, name, NEW, DELETE)                               \
  FORM(name, NEW(n), DELETE(p))                                          \
  FORM(name##Sized, NEW(n), DELETE(p, n))                                \
  FORM(name##Nothrow, NEW(n, std::nothrow), DELETE(p, std::nothrow))     \
  FORM(name##Aligned, NEW(n, kAlignment), DELETE(p, kAlignment))         \
  FORM(name##SizedAligned, NEW(n, kAlignment), DELETE(p, n, kAlignment)) \
  FORM(name##AlignedNothrow, NEW(n, kAlignment, std::nothrow), DELETE(p, kAlignment, std::nothrow))
#define DEFINE(name, allocate, release)         \
  NAMED void Keep##name(size_t n) {             \
    for (int i = 0; i < 10; ++i) Use(allocate); \
  }                                             \
  NAMED void Drop##name(size_t n) {             \
    for (int i = 0; i < 10; ++i) {              \
      void* p = Use(allocate);                  \
      release;                                  \
    }                                           \
  }
#define CALL(name, allocate, release) \
  Keep##name(kMegabyte);              \
  Drop##name(kMegabyte);              \
  std::puts(#name);
FOR_EACH_FORM(DEFINE)

NAMED void Grow() {
  void* block = nullptr;
  for (size_t size = 1; size <= 10; ++size) block = Use(realloc(block, size * kMegabyte));
}

NAMED void FailToGrow(size_t too_much) {
  void* block = Use(malloc(10 * kMegabyte));
  errno = 0;
  Require(realloc(block, too_much) == nullptr && errno == ENOMEM, "realloc did not fail");
  Require(reallocarray(block, too_much + 1, 2) == nullptr, "reallocarray did not fail");
  try {
    Use(operator new(too_much));
    Require(false, "new did not throw");
  } catch (const std::bad_alloc&) {
    errno = EDOM;
    free(Use(malloc(kMegabyte)));
    Require(errno == EDOM, "errno changed");
  }
}

// Frees what other threads allocated, so addresses are reused at once and everywhere.
NAMED void Swap(std::atomic<void*>* shared) {
  for (size_t i = 0; i < 50'000; ++i) {
    free(shared->exchange(Use(realloc(Use(malloc(20'000)), 30'000 + i % 64 * 1000))));
  }
}

namespace {

void Threads() {
  std::atomic<void*> shared = nullptr;
  std::thread leaker([] {
    Require(sonde_label_set("tenant", "acme") == 0, "sonde_label_set");
    Leak();
  });
  leaker.join();
  std::thread swappers[4];
  for (std::thread& thread : swappers) thread = std::thread(Swap, &shared);
  for (std::thread& thread : swappers) thread.join();
  free(shared.load());
}

// The child records itself to `output`, and the parent to nowhere.
void Fork(const char* output) {
  LeakBefore();
  const pid_t child = fork();
  if (child == 0) {
    Churn();
    Start();
    Leak();
    Require(sonde_record_stop(output) == 0, "sonde_record_stop");
    std::_Exit(0);
  }
  int status = -1;
  Require(waitpid(child, &status, 0) == child && status == 0, "the child failed");
}

// What jemalloc says that it has given this thread.
uint64_t JemallocBytes() {
  using Control = int(const char*, void*, size_t*, void*, size_t);
  auto* control = reinterpret_cast<Control*>(dlsym(RTLD_DEFAULT, "mallctl"));
  uint64_t bytes = 0;
  size_t size = sizeof bytes;
  if (control != nullptr) control("thread.allocated", &bytes, &size, nullptr, 0);
  return bytes;
}

}  // namespace

int main(int count, char** arguments) {
  Require(count == 4, "usage: memory SCENARIO KIND OUTPUT");
  const std::string_view scenario = arguments[1];
  kind = arguments[2];
  const char* output = arguments[3];
  LeakBefore();
  Start();
  if (scenario == "leak") {
    Churn();
    Leak();
  } else if (scenario == "windows") {
    void* early = Use(malloc(50 * kMegabyte));
    Leak();
    usleep(500'000);  // Several windows.
    free(early);
  } else if (scenario == "again") {
    LeakBefore();
    Require(sonde_record_stop(nullptr) == 0, "sonde_record_stop");
    Start();
    Leak();
  } else if (scenario == "sizes") {
    for (const auto allocate : {Tiny, Small, Medium, Large}) allocate();
  } else if (scenario == "forms") {
    FOR_EACH_FORM(CALL)
    std::fprintf(stderr, "%lu", JemallocBytes());
  } else if (scenario == "resize") {
    Grow();
    FailToGrow(SIZE_MAX / 2);
  } else if (scenario == "threads") {
    Threads();
  } else if (scenario == "fork") {
    Fork(output);
    output = nullptr;
  }
  Require(sonde_record_stop(output) == 0, "sonde_record_stop");
}
// NOLINTEND(clang-analyzer-*,bugprone-macro-parentheses)
