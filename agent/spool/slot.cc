#include "agent/spool/slot.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

constexpr size_t kNameBytes = 8;
constexpr int kCreationAttempts = 8;
// A process that is stopped while it has the quota's lock must not stop the others.
constexpr Duration kQuotaPatience = 500ms;
constexpr std::array kFiles = {
    "spool.db",         "spool.db-wal",         "spool.db-shm", "spool.db-journal",
    "spool.db.damaged", "spool.db.damaged-wal", "identity",     "lock"};

// The slots that this process has: its own lock would not keep it out, and closing a second
// descriptor would release that lock. Each entry is a pid above the hash of a name, so those that a
// child of fork inherits count as free. There is no mutex, which a fork could leave locked.
std::array<std::atomic<uint64_t>, 16> claims;

std::atomic<uint64_t>* Claim(const std::string& name) {
  const auto pid = static_cast<uint64_t>(getpid());
  const uint64_t entry = pid << 32 | static_cast<uint32_t>(std::hash<std::string>()(name));
  for (std::atomic<uint64_t>& claim : claims) {
    uint64_t old = claim;
    if (old >> 32 == pid || !claim.compare_exchange_strong(old, entry)) continue;
    if (std::count(claims.begin(), claims.end(), entry) == 1) return &claim;
    claim = 0;
    break;
  }
  return nullptr;
}

UniqueFd OpenLock(const std::string& path) {
  return UniqueFd(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
}

bool TryLock(const UniqueFd& fd) {
  const struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return fcntl(fd.get(), F_SETLK, &whole) == 0;
}

std::string RootOf(const std::string& data) { return data + "/processes"; }

std::vector<std::string> NamesIn(const std::string& root) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(root.c_str()), closedir);
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    if (FromHex(entry->d_name).value_or("").size() == kNameBytes) names.emplace_back(entry->d_name);
  }
  return names;
}

}  // namespace

Slot::Slot(const std::string& data, const std::string& name)
    : root_(RootOf(data)), name_(name), path_(root_ + "/" + name) {}

Slot::~Slot() {
  lock_ = UniqueFd();
  if (claim_ != nullptr) *claim_ = 0;
}

Status Slot::Lock() {
  claim_ = Claim(name_);
  if (claim_ == nullptr) return Fail("this process already has {}, or too many like it", path_);
  lock_ = OpenLock(path_ + "/lock");
  struct stat status {};
  if (!lock_ || !TryLock(lock_) || fstat(lock_.get(), &status) != 0) {
    return FailWithErrno("cannot lock {}", path_);
  }
  if (status.st_nlink == 0) return Fail("{} was removed", path_);
  return {};
}

Result<std::unique_ptr<Slot>> Slot::Create(const std::string& data) {
  SONDE_TRY(CreateDirectories(data));
  SONDE_TRY(CreateDirectories(RootOf(data)));
  // Until it is locked, another process can take a new slot for an abandoned one and remove it.
  for (int attempt = 1;; ++attempt) {
    std::unique_ptr<Slot> slot(new Slot(data, ToHex(RandomBytes(kNameBytes))));
    if (mkdir(slot->path_.c_str(), 0700) != 0)
      return FailWithErrno("cannot write to {}", slot->root_);
    const Status locked = slot->Lock();
    if (locked) return slot;
    slot->Remove();
    if (attempt == kCreationAttempts) return locked.error();
  }
}

std::vector<std::string> Slot::List(const std::string& data) { return NamesIn(RootOf(data)); }

std::unique_ptr<Slot> Slot::TakeOver(const std::string& data, const std::string& name) {
  std::unique_ptr<Slot> slot(new Slot(data, name));
  return slot->Lock() ? std::move(slot) : nullptr;
}

Result<Spool> Slot::OpenSpool(int64_t quota) const {
  return Spool::Open(path_ + "/spool.db", quota, [this] { return MeasureNeighbours(); });
}

Spool::Neighbours Slot::MeasureNeighbours() const {
  Spool::Neighbours neighbours{.lock = OpenLock(root_ + "/quota.lock")};
  const BootTime deadline = BootNow() + kQuotaPatience;
  while (neighbours.lock && !TryLock(neighbours.lock) && BootNow() < deadline) {
    std::this_thread::sleep_for(5ms);
  }
  for (const std::string& name : NamesIn(root_)) {
    if (name == name_) continue;
    ++neighbours.count;
    for (const char* file : kFiles) {
      struct stat status {};
      if (stat(fmt::format("{}/{}/{}", root_, name, file).c_str(), &status) == 0)
        neighbours.bytes += status.st_size;
    }
  }
  return neighbours;
}

Duration Slot::Age() const {
  struct stat status {};
  if (fstat(lock_.get(), &status) != 0) return {};
  return WallNow() - WallTime(std::chrono::seconds(status.st_mtime));
}

void Slot::Remove() const {
  // By its listing, since a process that was killed may have left a temporary file.
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(
      fdopendir(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)), closedir);
  if (!folder) return;
  while (const dirent* entry = readdir(folder.get())) {
    if (std::string_view(entry->d_name) != "lock") unlinkat(dirfd(folder.get()), entry->d_name, 0);
  }
  unlinkat(dirfd(folder.get()), "lock", 0);
  rmdir(path_.c_str());
}

}  // namespace sonde
