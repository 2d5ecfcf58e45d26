// libsonde_heap.so: the allocation functions, each forwarding to the next definition of its own
// name. They run before any constructor and inside any lock, so nothing here allocates or locks.
#include "sdk/heap_hooks.h"

#include <dlfcn.h>
#include <malloc.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <new>

namespace sonde {
namespace {

using std::align_val_t;
using std::nothrow_t;

// HOOK(member, symbol, type)
#define SONDE_FOR_EACH_HOOK(HOOK)                                              \
  HOOK(free, "free", void(void*) noexcept)                                     \
  HOOK(malloc, "malloc", void*(size_t) noexcept)                               \
  HOOK(calloc, "calloc", void*(size_t, size_t) noexcept)                       \
  HOOK(realloc, "realloc", void*(void*, size_t) noexcept)                      \
  HOOK(reallocarray, "reallocarray", void*(void*, size_t, size_t) noexcept)    \
  HOOK(posix_memalign, "posix_memalign", int(void**, size_t, size_t) noexcept) \
  HOOK(aligned_alloc, "aligned_alloc", void*(size_t, size_t) noexcept)         \
  HOOK(memalign, "memalign", void*(size_t, size_t) noexcept)                   \
  HOOK(valloc, "valloc", void*(size_t) noexcept)                               \
  HOOK(pvalloc, "pvalloc", void*(size_t) noexcept)                             \
  SONDE_FOR_EACH_OPERATOR(HOOK, object, "_Znw", "_Zdl")                        \
  SONDE_FOR_EACH_OPERATOR(HOOK, array, "_Zna", "_Zda")

#define SONDE_FOR_EACH_OPERATOR(HOOK, form, NEW, DELETE)                                           \
  HOOK(new_##form, NEW "m", void*(size_t))                                                         \
  HOOK(new_##form##_nothrow, NEW "mRKSt9nothrow_t", void*(size_t, const nothrow_t&) noexcept)      \
  HOOK(new_##form##_aligned, NEW "mSt11align_val_t", void*(size_t, align_val_t))                   \
  HOOK(new_##form##_aligned_nothrow, NEW "mSt11align_val_tRKSt9nothrow_t",                         \
       void*(size_t, align_val_t, const nothrow_t&) noexcept)                                      \
  HOOK(delete_##form, DELETE "Pv", void(void*) noexcept)                                           \
  HOOK(delete_##form##_sized, DELETE "Pvm", void(void*, size_t) noexcept)                          \
  HOOK(delete_##form##_nothrow, DELETE "PvRKSt9nothrow_t", void(void*, const nothrow_t&) noexcept) \
  HOOK(delete_##form##_aligned, DELETE "PvSt11align_val_t", void(void*, align_val_t) noexcept)     \
  HOOK(delete_##form##_sized_aligned, DELETE "PvmSt11align_val_t",                                 \
       void(void*, size_t, align_val_t) noexcept)                                                  \
  HOOK(delete_##form##_aligned_nothrow, DELETE "PvSt11align_val_tRKSt9nothrow_t",                  \
       void(void*, align_val_t, const nothrow_t&) noexcept)

// Written by the process's first allocation, which comes before its second thread.
struct NextAllocator {
#define SONDE_DECLARE(member, symbol, ...) std::add_pointer_t<__VA_ARGS__> member;
  SONDE_FOR_EACH_HOOK(SONDE_DECLARE)
};
constinit NextAllocator next{};

struct ThreadState {
  double bytes_until_sample;
  uint64_t random;  // Zero until it is seeded.
  uint64_t seen;
  bool in_hook;  // So that a new that calls malloc counts once.
};
// Any other model may allocate on first use.
constinit thread_local ThreadState thread [[gnu::tls_model("initial-exec")]]{};

constinit HeapHooks hooks{.state = HeapHooks::kUnresolved, .seen = [] { return thread.seen; }};

class InHook {
 public:
  InHook() { thread.in_hook = true; }
  InHook(const InHook&) = delete;
  InHook& operator=(const InHook&) = delete;
  ~InHook() { thread.in_hook = false; }
};

// Acquire pairs with the release that sets or clears a bit.
uint32_t State() { return hooks.state.load(std::memory_order_acquire); }

// False inside dlsym itself, which allocates before glibc 2.34, and copes if that fails.
bool Resolve() {
  if ((State() & HeapHooks::kUnresolved) == 0) [[likely]]
    return true;
  if (thread.in_hook) return false;
  const InHook in_hook;
  const int saved_errno = errno;
#define SONDE_RESOLVE(member, symbol, ...) \
  next.member = reinterpret_cast<decltype(next.member)>(dlsym(RTLD_NEXT, symbol));
  SONDE_FOR_EACH_HOOK(SONDE_RESOLVE)
  errno = saved_errno;
  hooks.state.fetch_and(~HeapHooks::kUnresolved, std::memory_order_release);
  return true;
}

// SplitMix64.
uint64_t Random() {
  uint64_t bits = thread.random += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// Exponential gaps give each byte the same chance, whatever was allocated before it.
double RandomGap() {
  return -std::log(static_cast<double>((Random() >> 11) + 1) * 0x1p-53) * kHeapSampleInterval;
}

[[gnu::noinline]] void ReachSample(void* block, size_t size, const void* caller) {
  const int saved_errno = errno;
  if (thread.random == 0) {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    thread.random = reinterpret_cast<uintptr_t>(&thread) << 16 ^ now.tv_sec << 30 ^ now.tv_nsec;
    thread.bytes_until_sample += RandomGap();
  }
  if (thread.bytes_until_sample < 0) {
    thread.bytes_until_sample = RandomGap();
    if (const auto sample = hooks.sample.load(std::memory_order_acquire)) {
      sample(block, size, caller, Random());
    }
  }
  errno = saved_errno;
}

// `allocate` returns the block or null, or throws.
template <typename Allocate>
void* Count(size_t size, const void* caller, Allocate allocate) {
  if (thread.in_hook) return allocate();
  const InHook in_hook;
  ++thread.seen;
  void* block = allocate();
  if (block == nullptr) return nullptr;
  thread.bytes_until_sample -= static_cast<double>(size);
  if (thread.bytes_until_sample < 0) [[unlikely]]
    ReachSample(block, size, caller);
  return block;
}

// Calls `visit` with the index of each recording that tracks frees, and its table.
template <typename Visit>
void ForEachLiveTable(Visit visit) {
  uint32_t recordings = State() >> kMaxMemoryRecordings & HeapHooks::kAllRecordings;
  for (; recordings != 0; recordings &= recordings - 1) {
    const size_t recording = std::countr_zero(recordings);
    visit(recording, *hooks.live[recording].load(std::memory_order_relaxed));
  }
}

// Each hook has an inline half that only forwards, and this half for when the state is not zero.

template <auto Member, typename... Arguments>
[[gnu::noinline]] void* AllocateWhileOn(size_t size, const void* caller, Arguments... arguments) {
  if (!Resolve()) return nullptr;
  return Count(size, caller, [&] { return (next.*Member)(arguments...); });
}

template <auto Member, typename... Arguments>
[[gnu::noinline]] void* ResizeWhileOn(size_t size, const void* caller, void* old,
                                      Arguments... arguments) {
  if (!Resolve()) return nullptr;
  // Another thread may get the address before realloc returns, so the entries are chosen now. They
  // are erased afterwards, as a realloc that fails frees nothing.
  std::array<LiveTable::Id, kMaxMemoryRecordings> ids{};
  if (old != nullptr) {
    ForEachLiveTable([&](size_t recording, LiveTable& table) {
      table.Find(old, [&](LiveTable::Id id) {
        // Of two, one is on its way out, but there is no telling which.
        if (ids[recording] != 0) table.Erase(ids[recording]);
        ids[recording] = id;
      });
    });
  }
  return Count(size, caller, [&] {
    void* block = (next.*Member)(old, arguments...);
    if (block == nullptr && size != 0) return block;
    ForEachLiveTable([&](size_t recording, LiveTable& table) {
      if (ids[recording] != 0) table.Erase(ids[recording]);
    });
    return block;
  });
}

// A delete that calls free erases twice, which does no harm while the block is still ours.
template <auto Member, typename... Arguments>
[[gnu::noinline]] void FreeWhileOn(void* block, Arguments... arguments) {
  if (block == nullptr || !Resolve()) return;
  ForEachLiveTable([&](size_t, LiveTable& table) {
    table.Find(block, [&](LiveTable::Id id) { table.Erase(id); });
  });
  (next.*Member)(block, arguments...);
}

template <auto Member, typename... Arguments>
[[gnu::always_inline]] inline void* Allocate(size_t size, const Arguments&... arguments) {
  if (State() == 0) [[likely]]
    return (next.*Member)(arguments...);
  return AllocateWhileOn<Member>(size, __builtin_return_address(0), arguments...);
}

template <auto Member, typename... Arguments>
[[gnu::always_inline]] inline void* Resize(size_t size, void* old, Arguments... arguments) {
  if (State() == 0) [[likely]]
    return (next.*Member)(old, arguments...);
  return ResizeWhileOn<Member>(size, __builtin_return_address(0), old, arguments...);
}

template <auto Member, typename... Arguments>
[[gnu::always_inline]] inline void Free(void* block, const Arguments&... arguments) {
  if (State() == 0) [[likely]]
    return (next.*Member)(block, arguments...);
  FreeWhileOn<Member>(block, arguments...);
}

[[gnu::noinline]] int AlignWhileOn(const void* caller, void** block, size_t alignment,
                                   size_t size) {
  if (!Resolve()) return ENOMEM;
  int error = 0;
  Count(size, caller, [&] {
    error = next.posix_memalign(block, alignment, size);
    return error == 0 ? *block : nullptr;
  });
  return error;
}

// An overflow must not pass for the zero with which realloc frees.
size_t Product(size_t count, size_t size) {
  size_t product = 0;
  return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}

}  // namespace
}  // namespace sonde

using sonde::Allocate;
using sonde::Free;
using sonde::Product;
using sonde::Resize;
using std::align_val_t;
using std::nothrow_t;
using Next = sonde::NextAllocator;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

sonde::HeapHooks* sonde_heap_hooks_v1() { return &sonde::hooks; }

void free(void* block) noexcept { Free<&Next::free>(block); }
void* malloc(size_t size) noexcept { return Allocate<&Next::malloc>(size, size); }
void* calloc(size_t count, size_t size) noexcept {
  return Allocate<&Next::calloc>(Product(count, size), count, size);
}
void* realloc(void* old, size_t size) noexcept { return Resize<&Next::realloc>(size, old, size); }
void* reallocarray(void* old, size_t count, size_t size) noexcept {
  return Resize<&Next::reallocarray>(Product(count, size), old, count, size);
}
int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  if (sonde::State() == 0) [[likely]]
    return sonde::next.posix_memalign(block, alignment, size);
  return sonde::AlignWhileOn(__builtin_return_address(0), block, alignment, size);
}
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return Allocate<&Next::aligned_alloc>(size, alignment, size);
}
void* memalign(size_t alignment, size_t size) noexcept {
  return Allocate<&Next::memalign>(size, alignment, size);
}
void* valloc(size_t size) noexcept { return Allocate<&Next::valloc>(size, size); }
void* pvalloc(size_t size) noexcept { return Allocate<&Next::pvalloc>(size, size); }

}  // extern "C"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define SONDE_DEFINE_OPERATORS(form, NEW, DELETE)                                           \
  void* operator NEW(size_t size) { return Allocate<&Next::new_##form>(size, size); }       \
  void* operator NEW(size_t size, const nothrow_t& tag) noexcept {                          \
    return Allocate<&Next::new_##form##_nothrow>(size, size, tag);                          \
  }                                                                                         \
  void* operator NEW(size_t size, align_val_t alignment) {                                  \
    return Allocate<&Next::new_##form##_aligned>(size, size, alignment);                    \
  }                                                                                         \
  void* operator NEW(size_t size, align_val_t alignment, const nothrow_t& tag) noexcept {   \
    return Allocate<&Next::new_##form##_aligned_nothrow>(size, size, alignment, tag);       \
  }                                                                                         \
  void operator DELETE(void* block) noexcept { Free<&Next::delete_##form>(block); }         \
  void operator DELETE(void* block, size_t size) noexcept {                                 \
    Free<&Next::delete_##form##_sized>(block, size);                                        \
  }                                                                                         \
  void operator DELETE(void* block, const nothrow_t& tag) noexcept {                        \
    Free<&Next::delete_##form##_nothrow>(block, tag);                                       \
  }                                                                                         \
  void operator DELETE(void* block, align_val_t alignment) noexcept {                       \
    Free<&Next::delete_##form##_aligned>(block, alignment);                                 \
  }                                                                                         \
  void operator DELETE(void* block, size_t size, align_val_t alignment) noexcept {          \
    Free<&Next::delete_##form##_sized_aligned>(block, size, alignment);                     \
  }                                                                                         \
  void operator DELETE(void* block, align_val_t alignment, const nothrow_t& tag) noexcept { \
    Free<&Next::delete_##form##_aligned_nothrow>(block, alignment, tag);                    \
  }
// NOLINTEND(bugprone-macro-parentheses)

SONDE_DEFINE_OPERATORS(object, new, delete)
SONDE_DEFINE_OPERATORS(array, new[], delete[])
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
