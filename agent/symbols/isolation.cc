#include "agent/symbols/isolation.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>
#include <vector>

#include "base/file.h"
#include "base/text.h"
#include "base/unique_fd.h"

namespace sonde {
namespace {

constexpr size_t kMaxOutput = 128 << 20;
constexpr int kPollMilliseconds = 50;
constexpr int kExitOutOfMemory = 3;

// Ends the output of work that finished. Exit codes are lost to a parent that ignores SIGCHLD.
constexpr std::string_view kFinished = "\xff\x01sonde: finished\x01\xff";

#if defined(__x86_64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#else
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#endif

void CloseRange(unsigned first, unsigned last) {
  if (first > last || syscall(SYS_close_range, first, last, 0) == 0) return;
  const auto end = std::min<int64_t>(int64_t{last} + 1, sysconf(_SC_OPEN_MAX));
  for (int64_t fd = first; fd < end; ++fd) close(static_cast<int>(fd));
}

void CloseDescriptorsBut(int one, int other) {
  unsigned next = 0;
  for (const int kept : {std::min(one, other), std::max(one, other)}) {
    if (kept < 0) continue;
    if (kept > 0) CloseRange(next, kept - 1);
    next = kept + 1;
  }
  CloseRange(next, ~0U);
  // Or a library's complaint would go into the next file that is opened.
  for (int i = 0; i <= STDERR_FILENO; ++i) open("/dev/null", O_RDWR);
}

// A mapping keeps a BPF map alive, and writable, as a descriptor does.
void UnmapKernelObjects() {
  const Result<std::string> maps = ReadFile("/proc/self/maps");
  if (!maps.ok()) return;
  for (const std::string_view line : Split(*maps, '\n')) {
    if (!line.ends_with(" anon_inode:bpf-map")) continue;
    const auto range = Split(line.substr(0, line.find(' ')), '-');
    const auto start = ParseInteger<uintptr_t>(range.front(), 16);
    const auto end = ParseInteger<uintptr_t>(range.back(), 16);
    if (start && end) munmap(reinterpret_cast<void*>(*start), *end - *start);
  }
}

void LimitMemory(size_t more) {
  constexpr size_t kDataField = 5;
  const Result<std::string> statm = ReadFile("/proc/self/statm");
  const auto fields = statm.ok() ? Split(*statm, ' ') : std::vector<std::string_view>();
  const size_t pages =
      fields.size() > kDataField ? ParseInteger<size_t>(fields[kDataField]).value_or(0) : 0;
  const rlim_t bytes = pages * sysconf(_SC_PAGESIZE) + more;
  const rlimit limit = {bytes, bytes};
  setrlimit(RLIMIT_DATA, &limit);
  // If the host runs out first, this is the process that it can spare.
  const UniqueFd score(open("/proc/self/oom_score_adj", O_WRONLY));
  if (score) (void)WriteAll(score.get(), "1000");
}

// Where the kernel has no seccomp, the other limits still hold.
void ForbidMostSystemCalls() {
  constexpr sock_filter kRefuse = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
  std::vector<sock_filter> filter = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kArchitecture, 1, 0), kRefuse,
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const uint32_t call : {SYS_brk, SYS_mmap, SYS_mremap, SYS_munmap, SYS_mprotect, SYS_futex,
                              SYS_write, SYS_close, SYS_rt_sigreturn, SYS_exit_group}) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  }
  filter.push_back(kRefuse);
  const sock_fprog program = {static_cast<uint16_t>(filter.size()), filter.data()};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

[[noreturn]] void BeTheChild(const Isolation& isolation,
                             const std::function<void(const Outlet&)>& work, pid_t parent,
                             int pipe) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  prctl(PR_SET_NAME, "sonde-symbols");
  for (const int fault : {SIGSEGV, SIGABRT, SIGFPE, SIGILL}) signal(fault, SIG_DFL);
  CloseDescriptorsBut(pipe, isolation.kept_fd);
  const auto send = [pipe](std::string_view bytes) {
    if (!WriteAll(pipe, bytes).ok()) _exit(1);
  };
  try {
    UnmapKernelObjects();
    LimitMemory(isolation.memory);
    prctl(PR_SET_DUMPABLE, 0);  // A core file would hold the agent's secrets.
    work({send, ForbidMostSystemCalls});
    send(kFinished);
  } catch (const std::bad_alloc&) {
    _exit(kExitOutOfMemory);
  } catch (...) {
    _exit(1);  // Never back into the parent's code.
  }
  _exit(0);
}

// Succeeds when the child has closed the pipe.
Status ReadUntilClosed(int pipe, const Isolation& isolation, std::string& output) {
  std::vector<char> buffer(64 << 10);
  while (output.size() <= kMaxOutput) {
    pollfd readable = {pipe, POLLIN};
    if (poll(&readable, 1, kPollMilliseconds) > 0) {
      const ssize_t size = read(pipe, buffer.data(), buffer.size());
      if (size == 0) return {};
      if (size > 0) output.append(buffer.data(), size);
    }
    if (isolation.is_late && isolation.is_late())
      return Fail(ErrorKind::kLimit, "it took too long");
  }
  return Fail("it gave more than {} MiB of answers", kMaxOutput >> 20);
}

// A child that waits for a dead file server may outlast SIGKILL, and must not hold us with it.
void EndChild(pid_t child) {
  kill(child, SIGKILL);
  for (int tries = 0; tries < 100; ++tries) {
    if (waitpid(child, nullptr, WNOHANG) != 0) return;
    poll(nullptr, 0, 10);
  }
  std::thread([child] { waitpid(child, nullptr, 0); }).detach();
}

}  // namespace

Status RunIsolated(const Isolation& isolation, const std::function<void(const Outlet&)>& work,
                   std::string& output) {
  if (!isolation.use_child) {
    work({[&](std::string_view bytes) { output += bytes; }, [] {}});
    return {};
  }
  const auto no_child = [] {
    return Error{ErrorKind::kUnavailable, FailWithErrno("cannot start a process").message};
  };
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return no_child();
  const UniqueFd from_child(ends[0]);
  UniqueFd to_parent(ends[1]);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return no_child();
  if (child == 0) BeTheChild(isolation, work, parent, to_parent.get());
  to_parent.Reset();

  const Status closed = ReadUntilClosed(from_child.get(), isolation, output);
  int status = 0;
  if (closed.ok()) {
    // It is on its way out, unless it closed the pipe by itself.
    for (int pause = 1; waitpid(child, &status, WNOHANG) == 0; pause *= 2) {
      if (pause > 1000) {
        EndChild(child);
        break;
      }
      poll(nullptr, 0, pause);
    }
  } else {
    EndChild(child);
  }
  if (output.ends_with(kFinished)) {
    output.resize(output.size() - kFinished.size());
    return {};
  }
  if (!closed.ok()) return closed.error();
  if (WIFSIGNALED(status)) return Fail("its reader died of signal {}", WTERMSIG(status));
  if (WEXITSTATUS(status) != kExitOutOfMemory) return Fail("its reader gave up");
  return Fail("it needs more than {} MiB of memory", isolation.memory >> 20);
}

}  // namespace sonde
