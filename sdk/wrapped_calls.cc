// The calls that libsonde.so's own code makes, and that of the archives inside it, which the linker
// sends here (--wrap). The host's calls are not touched. This is the one place that sees every
// descriptor of ours, Asio's and SQLite's.

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdarg>
#include <cstdint>
#include <stdexcept>

#include "base/own_descriptors.h"
#include "sdk/fork_gate.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
extern "C" {
int __real_close(int fd);
int __real_openat64(int folder, const char* path, int flags, ...);
int __real_socket(int domain, int type, int protocol);
int __real_eventfd(unsigned value, int flags);
int __real_epoll_create1(int flags);
int __real_timerfd_create(int clock, int flags);
long __real_syscall(long number, ...);
int __real_epoll_wait(int fd, epoll_event* events, int most, int timeout);
int __real_fsync(int fd);
int __real_fdatasync(int fd);
int __real___cxa_guard_acquire(int64_t* guard);
void __real___cxa_guard_release(int64_t* guard);
void __real___cxa_guard_abort(int64_t* guard);
}

namespace {

// Shells and daemons dup2 onto low numbers without asking who has them. Bash goes up to 255.
constexpr int kLowestDescriptor = 300;

int Own(int fd) {
  if (fd < 0) return fd;
  const int saved_errno = errno;
  const int moved = fd < kLowestDescriptor ? fcntl(fd, F_DUPFD_CLOEXEC, kLowestDescriptor) : -1;
  if (moved >= 0) {
    __real_close(fd);
    fd = moved;
  }
  sonde::MarkOwnDescriptor(fd);
  errno = saved_errno;
  return fd;
}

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
  const long result = __real_syscall(number, a, b, c, d, e, f);
  const bool opens =
      number == SYS_pidfd_open || number == SYS_perf_event_open || number == SYS_openat2;
  return opens ? Own(static_cast<int>(result)) : result;
}

int __wrap_close(int fd) {
  sonde::UnmarkOwnDescriptor(fd);
  return __real_close(fd);
}

// Where the agent's thread waits, it holds no global lock.
int __wrap_epoll_wait(int fd, epoll_event* events, int most, int timeout) {
  const sonde::ForkAllowed allowed;
  const int count = __real_epoll_wait(fd, events, most, timeout);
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
