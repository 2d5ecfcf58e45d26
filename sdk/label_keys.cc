#include "sdk/label_keys.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <memory>
#include <mutex>

#include "agent/runtimes/process_context.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/unique_fd.h"
#include "profile/labels.h"

namespace sonde {
namespace {

constexpr size_t kSlots = 4 * kMaxThreadKeys;
// Older headers lack these: MFD_NOEXEC_SEAL, PR_SET_VMA and PR_SET_VMA_ANON_NAME.
constexpr unsigned kNeverExecutable = 8;
constexpr int kSetMappingAttribute = 0x53564d41;
constexpr unsigned long kMappingName = 0;

struct Table {
  // Each is stored with release order after its key is complete.
  std::array<std::atomic<uint16_t>, kSlots> slots{};  // An index plus one, by hash.
  std::atomic<size_t> count = 0;
  std::array<std::string, kMaxThreadKeys> keys;

  std::string payload;
  ProcessContextHeader* header = nullptr;  // Null if it could not be mapped.
};

constinit std::mutex changing;
constinit bool has_other_publisher = false;
// Never freed, as threads may set labels while the process exits.
constinit std::atomic<Table*> table = nullptr;

// Looks at few bytes, since this is on the path of every call. Keys mostly differ at their ends.
size_t FirstSlot(std::string_view key) {
  const auto at = [key](size_t i) { return uint32_t{static_cast<uint8_t>(key[i])}; };
  const size_t last = key.size() - 1;
  const uint32_t ends = at(0) | at(last / 2) << 8 | at(last - (last > 0)) << 16 | at(last) << 24;
  return ((ends + static_cast<uint32_t>(last)) * 0x9e3779b1U >> 22) % kSlots;
}

ProcessContextHeader* MapHeader() {
  constexpr size_t kSize = sizeof(ProcessContextHeader);
  UniqueFd file(memfd_create(kProcessContextName, MFD_CLOEXEC | kNeverExecutable));
  if (!file) file = UniqueFd(memfd_create(kProcessContextName, MFD_CLOEXEC));
  const bool has_file = file && ftruncate(file.get(), kSize) == 0;
  void* address = mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | (has_file ? 0 : MAP_ANONYMOUS), has_file ? file.get() : -1, 0);
  if (address == MAP_FAILED) return nullptr;
  madvise(address, kSize, MADV_DONTFORK);
  return static_cast<ProcessContextHeader*>(address);
}

// A reader in another process trusts what it has read between two equal, non-zero stamps. Without
// a mapping, labels still reach the samplers in this process.
void Announce(Table& keys) {
  if (keys.header == nullptr) keys.header = MapHeader();
  ProcessContextHeader* header = keys.header;
  if (header == nullptr) return;
  std::atomic_ref stamp(header->published_at);
  const uint64_t previous = stamp.exchange(0);
  header->version = kProcessContextVersion;
  header->payload_size = keys.payload.size();
  header->payload = reinterpret_cast<uintptr_t>(keys.payload.data());
  std::memcpy(header->signature, kProcessContextName, sizeof header->signature);
  stamp.store(std::max<uint64_t>(previous + 1, BootNow().time_since_epoch().count()));
  // Readers watch for this call, even where the kernel cannot name mappings.
  prctl(kSetMappingAttribute, kMappingName, header, sizeof *header, kProcessContextName);
}

// The forking thread keeps its labels, but the child does not inherit the mapping. Allocates
// nothing.
void AnnounceInChild() {
  if (Table* keys = table.load()) {
    const int saved_errno = errno;
    keys->header = nullptr;
    Announce(*keys);
    errno = saved_errno;
  }
  changing.unlock();
}

// With `changing` held.
Result<Table*> PublishedTable() {
  if (Table* keys = table.load()) return keys;
  if (has_other_publisher || FindProcessContext("/proc/self").ok()) {
    has_other_publisher = true;
    return Fail(ErrorKind::kConflict,
                "cannot label the thread: another library in this program publishes "
                "OpenTelemetry's thread context; set attributes through it, and Sonde reads them");
  }
  auto keys = std::make_unique<Table>();
  keys->payload = EncodeProcessContext({});
  Announce(*keys);
  table.store(keys.get());
  return keys.release();
}

// At load, since registering while another thread forks would leave the child with the lock held.
[[gnu::constructor]] void WatchForks() {
  pthread_atfork([] { changing.lock(); }, [] { changing.unlock(); }, AnnounceInChild);
}

}  // namespace

int FindLabelKey(std::string_view key) noexcept {
  const Table* keys = table.load(std::memory_order_acquire);
  if (keys == nullptr || key.empty()) return -1;
  for (size_t slot = FirstSlot(key);; slot = (slot + 1) % kSlots) {
    const int index = keys->slots[slot].load(std::memory_order_acquire) - 1;
    if (index < 0 || keys->keys[index] == key) return index;
  }
}

Status PublishLabelKeys() {
  if (LabelKeysArePublished()) return {};
  const std::lock_guard lock(changing);
  SONDE_TRY(PublishedTable());
  return {};
}

Result<int> AddLabelKey(std::string_view key) {
  if (key.empty()) return Fail(ErrorKind::kInvalid, "a label's key must not be empty");
  if (key.size() > kMaxLabelKeySize) {
    return Fail(ErrorKind::kLimit, "the label key {} is longer than the limit of {} bytes",
                Quote(key), kMaxLabelKeySize);
  }
  const std::lock_guard lock(changing);
  SONDE_ASSIGN(Table* const keys, PublishedTable());
  if (const int known = FindLabelKey(key); known >= 0) return known;
  const size_t index = keys->count.load();
  if (index == kMaxThreadKeys) {
    return Fail(ErrorKind::kLimit,
                "cannot add the label key {}: a process can use {} different keys; put what varies "
                "in the value",
                Quote(key), kMaxThreadKeys);
  }
  keys->keys[index] = key;
  // The old payload has to outlive the announcement of the new one.
  std::string payload = EncodeProcessContext(std::span(keys->keys).first(index + 1));
  keys->payload.swap(payload);
  Announce(*keys);

  keys->count.store(index + 1, std::memory_order_release);
  size_t slot = FirstSlot(key);
  while (keys->slots[slot].load() != 0) slot = (slot + 1) % kSlots;
  keys->slots[slot].store(index + 1, std::memory_order_release);
  return static_cast<int>(index);
}

bool LabelKeysArePublished() noexcept { return table.load() != nullptr; }

std::span<const std::string> LabelKeys() noexcept {
  const Table* keys = table.load(std::memory_order_acquire);
  if (keys == nullptr) return {};
  return std::span(keys->keys).first(keys->count.load(std::memory_order_acquire));
}

}  // namespace sonde
