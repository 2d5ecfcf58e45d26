#include "base/own_descriptors.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>

namespace sonde {
namespace {

// The kernel's default for the most that a process may open. Untouched pages cost no memory.
constexpr int kMostDescriptors = 1 << 20;

// All eventfds, timerfds and the like share an inode, so ours get a tag: the signal for O_ASYNC,
// which we never turn on.
constexpr int kTag = 59;

std::array<std::atomic<uint32_t>, kMostDescriptors> marks;
std::atomic<int> marks_end;

// Tells files apart, since the host may close a descriptor of ours and reuse its number. Zero for
// a descriptor that is not open.
uint32_t MarkOf(int fd) {
  const int saved_errno = errno;
  struct stat status {};
  const bool is_open = fstat(fd, &status) == 0;
  const auto file = static_cast<uint32_t>(status.st_ino + status.st_dev * 0x9e3779b1);
  const bool is_tagged = fcntl(fd, F_GETSIG) == kTag;
  errno = saved_errno;
  return is_open ? file << 2 | (is_tagged ? 3 : 1) : 0;
}

}  // namespace

void MarkOwnDescriptor(int fd) {
  if (fd < 0 || fd >= kMostDescriptors) return;
  const int saved_errno = errno;
  fcntl(fd, F_SETSIG, kTag);
  errno = saved_errno;
  marks[fd] = MarkOf(fd);
  int end = marks_end;
  while (end <= fd && !marks_end.compare_exchange_weak(end, fd + 1)) {
  }
}

void UnmarkOwnDescriptor(int fd) {
  if (fd >= 0 && fd < marks_end) marks[fd] = 0;
}

bool IsMarkedDescriptor(int fd) { return fd >= 0 && fd < marks_end && marks[fd] != 0; }

bool IsLostDescriptor(int fd) { return IsMarkedDescriptor(fd) && marks[fd] != MarkOf(fd); }

void CloseOwnDescriptors() {
  for (int fd = 0; fd < marks_end; ++fd) {
    if (marks[fd] != 0 && marks[fd].exchange(0) == MarkOf(fd)) close(fd);
  }
}

}  // namespace sonde
