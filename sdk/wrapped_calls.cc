// The calls that libsonde.so's own code makes, and that of the archives inside it, which the linker
// sends here (--wrap). The host's calls are not touched. This is the one place that sees every
// descriptor of ours, Asio's and SQLite's.

#include <dirent.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstdint>
#include <stdexcept>
#include <utility>

#include "base/own_descriptors.h"
#include "sdk/fork_gate.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
extern "C" {
int __real_close(int fd);
int __real_closedir(DIR* folder);
int __real_openat64(int folder, const char* path, int flags, ...);
int __real_socket(int domain, int type, int protocol);
int __real_eventfd(unsigned value, int flags);
int __real_epoll_create1(int flags);
int __real_timerfd_create(int clock, int flags);
long __real_syscall(long number, ...);
int __real_epoll_wait(int fd, epoll_event* events, int most, int timeout);
int __real_epoll_ctl(int fd, int operation, int watched, epoll_event* event);
int __real_fsync(int fd);
int __real_fdatasync(int fd);
int __real___cxa_guard_acquire(int64_t* guard);
void __real___cxa_guard_release(int64_t* guard);
void __real___cxa_guard_abort(int64_t* guard);
}

namespace {

// Shells and daemons dup2 onto low numbers without asking who has them. Bash goes up to 255.
constexpr int kLowestDescriptor = 300;

int LowestDescriptor() {
  constexpr rlim_t kRoom = 64;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return kLowestDescriptor;
  const rlim_t lowest = limit.rlim_cur - std::min(kRoom, limit.rlim_cur / 2);
  return static_cast<int>(std::min<rlim_t>(kLowestDescriptor, lowest));
}

// A number that is marked already was lost, and its old owner would take the new file for its own.
int Own(int fd) {
  if (fd < 0) return fd;
  const int saved_errno = errno;
  for (int lowest = LowestDescriptor(); fd < lowest || sonde::IsMarkedDescriptor(fd);) {
    while (sonde::IsMarkedDescriptor(lowest)) ++lowest;
    const int moved = fcntl(fd, F_DUPFD_CLOEXEC, lowest);
    if (moved < 0) break;
    __real_close(std::exchange(fd, moved));
    lowest = fd;
  }
  sonde::MarkOwnDescriptor(fd);
  errno = saved_errno;
  return fd;
}

// With this, a call fails with EBADF where it would have reached a file of the host's.
int UnlessLost(int fd) { return sonde::IsLostDescriptor(fd) ? -1 : fd; }

int Open(int folder, const char* path, int flags, va_list more) {
  const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): each caller starts it.
  const mode_t mode = creates ? va_arg(more, mode_t) : 0;
  return Own(__real_openat64(folder, path, flags | O_CLOEXEC, mode));
}

}  // namespace

extern "C" {

int __wrap_open(const char* path, int flags, ...) {
  va_list more;
  va_start(more, flags);
  const int fd = Open(AT_FDCWD, path, flags, more);
  va_end(more);
  return fd;
}

int __wrap_openat(int folder, const char* path, int flags, ...) {
  va_list more;
  va_start(more, flags);
  const int fd = Open(folder, path, flags, more);
  va_end(more);
  return fd;
}

int __wrap_open64(const char*, int, ...) __attribute__((alias("__wrap_open")));
int __wrap_openat64(int, const char*, int, ...) __attribute__((alias("__wrap_openat")));

int __wrap_socket(int domain, int type, int protocol) {
  return Own(__real_socket(domain, type, protocol));
}

int __wrap_eventfd(unsigned value, int flags) { return Own(__real_eventfd(value, flags)); }

int __wrap_epoll_create1(int flags) { return Own(__real_epoll_create1(flags)); }

int __wrap_timerfd_create(int clock, int flags) { return Own(__real_timerfd_create(clock, flags)); }

// Signal handlers call this too. Like the C library's, it passes on six arguments unseen.
__attribute__((no_sanitize("address"))) long __wrap_syscall(long number, long a, long b, long c,
                                                            long d, long e, long f) {
  if (number == SYS_write) a = UnlessLost(static_cast<int>(a));
  const long result = __real_syscall(number, a, b, c, d, e, f);
  const bool opens =
      number == SYS_pidfd_open || number == SYS_perf_event_open || number == SYS_openat2;
  return opens ? Own(static_cast<int>(result)) : result;
}

int __wrap_close(int fd) {
  const bool is_lost = sonde::IsLostDescriptor(fd);
  sonde::UnmarkOwnDescriptor(fd);
  return is_lost ? 0 : __real_close(fd);
}

DIR* __wrap_opendir(const char* path) {
  const int fd = __wrap_open(path, O_RDONLY | O_DIRECTORY);
  DIR* folder = fd < 0 ? nullptr : fdopendir(fd);
  if (fd >= 0 && folder == nullptr) __wrap_close(fd);
  return folder;
}

// Nothing frees a DIR without closing its descriptor, so a lost one is leaked.
int __wrap_closedir(DIR* folder) {
  const bool is_lost = sonde::IsLostDescriptor(dirfd(folder));
  sonde::UnmarkOwnDescriptor(dirfd(folder));
  return is_lost ? 0 : __real_closedir(folder);
}

// For calls that take a descriptor and then up to three integers or pointers, passed on unseen.
#define SONDE_UNLESS_LOST(call)                        \
  long __real_##call(int fd, long a, long b, long c);  \
  long __wrap_##call(int fd, long a, long b, long c) { \
    return __real_##call(UnlessLost(fd), a, b, c);     \
  }

SONDE_UNLESS_LOST(eventfd_read)
SONDE_UNLESS_LOST(eventfd_write)
SONDE_UNLESS_LOST(flock)
SONDE_UNLESS_LOST(ftruncate)
SONDE_UNLESS_LOST(ftruncate64)
SONDE_UNLESS_LOST(ioctl)
SONDE_UNLESS_LOST(pread)
SONDE_UNLESS_LOST(pread64)
SONDE_UNLESS_LOST(pwrite64)
SONDE_UNLESS_LOST(read)
SONDE_UNLESS_LOST(recv)
SONDE_UNLESS_LOST(recvmsg)
SONDE_UNLESS_LOST(send)
SONDE_UNLESS_LOST(sendmsg)
SONDE_UNLESS_LOST(shutdown)
SONDE_UNLESS_LOST(timerfd_settime)
SONDE_UNLESS_LOST(write)

int __wrap_epoll_ctl(int fd, int operation, int watched, epoll_event* event) {
  return __real_epoll_ctl(UnlessLost(fd), operation, UnlessLost(watched), event);
}

// Where the agent's thread waits, it holds no global lock.
int __wrap_epoll_wait(int fd, epoll_event* events, int most, int timeout) {
  const sonde::ForkAllowed allowed;
  const int count = __real_epoll_wait(UnlessLost(fd), events, most, timeout);
  // Asio would try again at once, for ever.
  if (count < 0 && (errno == EBADF || errno == EINVAL)) {
    throw std::runtime_error("the agent has stopped: the program closed its descriptors");
  }
  return count;
}

int __wrap_fsync(int fd) {
  const sonde::ForkAllowed allowed;
  return __real_fsync(fd);
}

int __wrap_fdatasync(int fd) {
  const sonde::ForkAllowed allowed;
  return __real_fdatasync(fd);
}

// A child that inherited a half-made static would wait for ever for the thread that was making it.
int __wrap___cxa_guard_acquire(int64_t* guard) {
  sonde::HoldOffFork();
  const int must_initialize = __real___cxa_guard_acquire(guard);
  if (must_initialize == 0) sonde::AllowFork();
  return must_initialize;
}

void __wrap___cxa_guard_release(int64_t* guard) {
  __real___cxa_guard_release(guard);
  sonde::AllowFork();
}

void __wrap___cxa_guard_abort(int64_t* guard) {
  __real___cxa_guard_abort(guard);
  sonde::AllowFork();
}

// Our threads may outlive main, so no static of ours is destroyed and OpenSSL does not clean up.
int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
