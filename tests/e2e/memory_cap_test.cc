// The CLI with input past its limits, or past the memory that it may use.
#include <filesystem>

#include "profile/formats/gzip.h"
#include "tests/support/files.h"
#include "tests/support/subprocess.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

TEST_CASE("a file that needs more memory than the process may use is refused with the cause") {
  const Arguments capped = {"prlimit", "--as=134217728", Program("sonde"), "top", "-"};
  if (Run(capped, {.input = "main 1\n"}).code != 0) {
    SKIP_TEST("needs prlimit, and a build that starts in 128 MiB of address space");
  }
  // A pprof file with a value type and 256 MiB of strings.
  std::string strings;
  for (int i = 0; i < 8192; ++i) strings += "\x32\x7e" + std::string(126, 'a');
  const std::string member = Must(Gzip(strings));
  std::string file = Must(Gzip({"\x0a\x04\x08\x01\x10\x02\x32\x00", 8}));
  for (int i = 0; i < 256; ++i) file += member;
  const Outcome outcome = Run(capped, {.input = file});
  CHECK(outcome.code == 1);
  CHECK_THAT(outcome.err, Has("more memory than this process may use") && Has("ulimit -v"));
}

TEST_CASE("a file of more than 2 GiB is refused for its size, before any of it is parsed") {
  const TemporaryDirectory directory;
  const std::string plain = directory.Write("plain", "main;no weight here\n");
  std::filesystem::resize_file(plain, (uint64_t{2} << 30) + 1);
  std::string members = Must(Gzip("main;no weight here\n"));
  const std::string member = Must(Gzip(std::string(1 << 20, '\n')));
  for (int i = 0; i < 2048; ++i) members += member;
  for (const std::string& path : {plain, directory.Write("gzipped", members)}) {
    const Outcome outcome = Run({Program("sonde"), "top", path});
    CHECK(outcome.code == 1);
    CHECK_THAT(outcome.err, Has("passes the limit of 2"));
  }
}

}  // namespace
}  // namespace sonde
