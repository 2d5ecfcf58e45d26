#include "sdk/heap_tap.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstdlib>

#include "sdk/allocation_site.h"

namespace sonde {

struct HeapTap::Shared {
  std::unique_ptr<CaptureRing> ring;
  LiveTable* live = nullptr;
  const AllocationSites sites;
  HeapThinning thinning;
  std::atomic<uint32_t> serial = 0;
  std::atomic<uint64_t> lost = 0;
};

namespace {

// Holds a burst of some hundreds of megabytes of allocations while the reader waits for a CPU.
constexpr size_t kRingSize = size_t{32} << 20;

// A writer counts itself and then loads `shared`; Stop clears `shared` and then loads the count.
// Sequential consistency makes one of them see the other.
struct Seat {
  std::atomic<bool> taken;
  std::atomic<HeapTap::Shared*> shared;
  std::atomic<uint32_t> writers;
};
constinit std::array<Seat, kMaxMemoryRecordings> seats{};
constinit std::atomic<HeapHooks*> hooks = nullptr;

void Write(HeapTap::Shared& tap, void* block, size_t size, const void* caller, double uniform) {
  const uint64_t site = tap.sites.Here(caller, size);
  // The hooks chose it at the shortest interval, so it passes with what remains of its chance.
  const double probability =
      HeapThinning::Probability(size, tap.thinning.Doublings(site, tap.ring->Fill()));
  if (uniform * HeapThinning::Probability(size, 0) >= probability) return;
  tap.thinning.CountSample(site);

  HeapTap::Tag tag{.allocations = static_cast<float>(1 / probability)};
  if (tap.live != nullptr) {
    tag.id = tap.live->Insert(block, tap.serial.fetch_add(1, std::memory_order_relaxed));
    if (tag.id == 0) {
      tap.lost.fetch_add(1, std::memory_order_relaxed);
      return;
    }
  }
  const int64_t weight = std::llround(static_cast<double>(size) / probability);
  if (!tap.ring->WriteHere(weight, std::bit_cast<uint64_t>(tag)) && tap.live != nullptr) {
    tap.live->Erase(tag.id);
  }
}

void OnSample(void* block, size_t size, const void* caller, uint64_t random) {
  for (Seat& seat : seats) {
    if (seat.shared.load(std::memory_order_relaxed) == nullptr) continue;
    ++seat.writers;
    if (HeapTap::Shared* tap = seat.shared) {
      Write(*tap, block, size, caller, static_cast<double>(random >> 11) * 0x1p-53);
    }
    --seat.writers;
  }
}

// Gives the pages back too, unless they are locked.
void Empty(LiveTable& table) {
  if (madvise(&table, sizeof table, MADV_DONTNEED) != 0) table.Clear();
}

void StopInChild() {
  hooks.load()->state &= HeapHooks::kUnresolved;
  for (size_t i = 0; i < seats.size(); ++i) {
    seats[i].shared = nullptr;
    seats[i].writers = 0;
    LiveTable* table = hooks.load()->live[i];
    if (seats[i].taken.exchange(false) && table != nullptr) Empty(*table);
  }
}

// They see nothing if the program's allocator comes first in the search for symbols.
bool HooksSeeMalloc() {
  const uint64_t before = hooks.load()->seen();
  void* volatile block = std::malloc(1);
  std::free(block);
  return hooks.load()->seen() != before;
}

Result<LiveTable*> TableOfSeat(size_t index) {
  std::atomic<LiveTable*>& table = hooks.load()->live[index];
  if (table == nullptr) {
    void* zeros = mmap(nullptr, sizeof(LiveTable), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (zeros == MAP_FAILED) return FailWithErrno("cannot map a table of live allocations");
    table = static_cast<LiveTable*>(zeros);
  }
  return table.load();
}

}  // namespace

Status CheckHeapHooks() {
  if (hooks != nullptr) return {};
  auto* get = reinterpret_cast<HeapHooks* (*)()>(dlsym(RTLD_DEFAULT, kHeapHooksSymbol));
  if (get == nullptr) {
    dlerror();  // Not for the program to find.
    return Fail(ErrorKind::kNotFound,
                "the kinds alloc and heap need libsonde_heap.so, which is not loaded; link the "
                "program with it (sonde::heap), or start it with that library in LD_PRELOAD");
  }
  if (hooks.exchange(get()) == nullptr) pthread_atfork(nullptr, nullptr, StopInChild);
  return {};
}

Result<std::unique_ptr<HeapTap>> HeapTap::Open(bool tracks_frees) {
  SONDE_TRY(CheckHeapHooks());
  auto shared = std::make_unique<Shared>();
  SONDE_ASSIGN(shared->ring, CaptureRing::Create(kRingSize));
  size_t index = 0;
  while (index < seats.size() && seats[index].taken.exchange(true)) ++index;
  if (index == seats.size()) {
    return Fail(ErrorKind::kLimit, "{} memory recordings run already; wait for one to end", index);
  }
  std::unique_ptr<HeapTap> tap(new HeapTap(index, std::move(shared)));
  if (tracks_frees) {
    SONDE_ASSIGN(tap->shared_->live, TableOfSeat(index));
  }
  hooks.load()->sample = OnSample;
  // Frees are tracked before any allocation can be in the table.
  hooks.load()->state |=
      HeapHooks::Samples(index) | (tracks_frees ? HeapHooks::TracksFrees(index) : 0);
  seats[index].shared = tap->shared_.get();
  if (!HooksSeeMalloc()) {
    return Fail(ErrorKind::kConflict,
                "libsonde_heap.so is loaded, but the program's malloc does not reach it; put it "
                "before the allocator when linking and in LD_PRELOAD. It cannot see an allocator "
                "that is part of the executable, and does not work through dlopen");
  }
  return tap;
}

HeapTap::HeapTap(size_t index, std::unique_ptr<Shared> shared)
    : index_(index), shared_(std::move(shared)) {}

HeapTap::~HeapTap() {
  Stop();
  if (seats[index_].writers != 0) {
    // A thread is stuck in mid-write, as under a signal handler. It keeps the ring and the seat.
    [[maybe_unused]] const Shared* abandoned = shared_.release();
    return;
  }
  if (shared_->live != nullptr) Empty(*shared_->live);
  seats[index_].taken = false;
}

void HeapTap::Stop() {
  Seat& seat = seats[index_];
  // A thread that has yet to see the end of sampling must still be tracking frees.
  if (seat.shared.exchange(nullptr) != nullptr) {
    for (int waits = 0; seat.writers != 0 && waits < 1000; ++waits) usleep(1000);
  }
  hooks.load()->state &= ~(HeapHooks::Samples(index_) | HeapHooks::TracksFrees(index_));
}

CaptureRing& HeapTap::ring() { return *shared_->ring; }
HeapThinning& HeapTap::thinning() { return shared_->thinning; }
LiveTable* HeapTap::live() { return shared_->live; }

uint64_t HeapTap::TakeLost() {
  return shared_->ring->TakeLost() + shared_->lost.exchange(0, std::memory_order_relaxed);
}

}  // namespace sonde
