#include "agent/symbols/isolation.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <csignal>

#include "base/unique_fd.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

TEST_CASE("what isolated work sent before it crashed is kept") {
  std::string output;
  const auto work = [](const Outlet& outlet) {
    outlet.send("so far");
    raise(SIGSEGV);
  };
  CHECK_THAT(MustFail(RunIsolated({}, work, output)), Has("signal 11"));
  CHECK(output == "so far");
}

TEST_CASE("isolated work that is late is ended and leaves no process") {
  std::string output;
  const auto work = [](const Outlet& outlet) {
    outlet.send(std::to_string(getpid()));
    while (true) pause();
  };
  const Isolation isolation = {.is_late = [&] { return !output.empty(); }};
  CHECK_THAT(MustFail(RunIsolated(isolation, work, output)), Has("too long"));
  CHECK(WaitUntil([&] { return kill(std::stoi(output), 0) != 0; }));
}

TEST_CASE("isolated work gets no more memory than its limit") {
  std::string output;
  const auto work = [](const Outlet& outlet) {
    for (const size_t size : {size_t{1} << 20, size_t{256} << 20}) {
      void* block = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      outlet.send(block == MAP_FAILED ? "refused " : "given ");
    }
  };
  Must(RunIsolated({.memory = 64 << 20}, work, output));
  CHECK(output == "given refused ");
}

TEST_CASE("isolated work has only the descriptor that it was given, and once sealed opens none") {
  const UniqueFd file(memfd_create("file", 0));
  const UniqueFd kept(fcntl(file.get(), F_DUPFD, 100));
  const UniqueFd other(fcntl(file.get(), F_DUPFD, 100));
  std::string output;
  const auto work = [&](const Outlet& outlet) {
    const auto tell = [&](int result) { outlet.send(result >= 0 ? "yes " : "no "); };
    tell(fcntl(kept.get(), F_GETFD));
    tell(fcntl(other.get(), F_GETFD));
    tell(open("/dev/null", O_RDONLY));
    outlet.seal();
    tell(open("/dev/null", O_RDONLY));
  };
  Must(RunIsolated({.kept_fd = kept.get()}, work, output));
  CHECK(output == "yes no yes no ");
}

}  // namespace
}  // namespace sonde
