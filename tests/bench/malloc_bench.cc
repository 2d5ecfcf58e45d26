// The CPU time of a malloc and its free through libsonde_heap.so, against glibc's own. The figures
// include the threads of the recording.
#include <dlfcn.h>
#include <sonde/sonde.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <initializer_list>

namespace {

struct Allocator {
  void* (*allocate)(size_t);
  void (*release)(void*);
};

[[gnu::noipa]] double NanosecondsPerPair(Allocator allocator, size_t size) {
  constexpr int kPairs = 30'000'000;
  const std::clock_t start = std::clock();
  for (int i = 0; i < kPairs; ++i) allocator.release(allocator.allocate(size));
  return static_cast<double>(std::clock() - start) * 1e9 / CLOCKS_PER_SEC / kPairs;
}

}  // namespace

int main() {
  void* libc = dlopen("libc.so.6", RTLD_NOW);
  const Allocator glibc{reinterpret_cast<decltype(glibc.allocate)>(dlsym(libc, "malloc")),
                        reinterpret_cast<decltype(glibc.release)>(dlsym(libc, "free"))};
  const Allocator hooked{std::malloc, std::free};
  for (const size_t size : {64, 1024}) {
    // These two are close, so each gets its best of several turns.
    double direct = HUGE_VAL;
    double off = HUGE_VAL;
    for (int turn = 0; turn < 5; ++turn) {
      direct = std::min(direct, NanosecondsPerPair(glibc, size));
      off = std::min(off, NanosecondsPerPair(hooked, size));
    }
    std::printf("%4zu bytes: glibc %.1f ns, off %.1f ns", size, direct, off);
    for (const char* kind : {"alloc", "heap"}) {
      if (sonde_record_start(kind, 0) != 0) {
        std::fprintf(stderr, "%s\n", sonde_last_error());
        return 1;
      }
      std::printf(", %s %.1f ns", kind, NanosecondsPerPair(hooked, size));
      sonde_record_stop(nullptr);
    }
    std::printf("\n");
  }
}
