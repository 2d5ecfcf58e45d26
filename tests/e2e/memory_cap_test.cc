// The CLI under a limit on its memory that is lower than the readers' own.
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

}  // namespace
}  // namespace sonde
