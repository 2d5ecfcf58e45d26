#include "base/file.h"

#include <fcntl.h>

#include <filesystem>

#include "base/mapped_file.h"
#include "base/unique_fd.h"
#include "tests/support/files.h"
#include "tests/support/test.h"

namespace sonde {

TEST_CASE("Replacing a file through a link keeps the link and leaves nothing else") {
  const TemporaryDirectory directory;
  const std::string file = directory.Write("file", "old");
  std::filesystem::create_symlink(file, directory / "link");
  Must(WriteFileAtomically(directory / "link", "new"));
  CHECK(Must(ReadFile(file)) == "new");
  CHECK(std::distance(std::filesystem::directory_iterator(directory.path()), {}) == 2);
}

TEST_CASE("File errors name the file and the cause") {
  CHECK(MustFail(ReadFile("/no/such")) == "cannot open /no/such: No such file or directory");
  CHECK_THAT(MustFail(ReadFile("/dev/zero", 100)), Has("more than 100 bytes"));
  CHECK_THAT(MustFail(WriteFileAtomically("/dev/full", "x")), Has("No space left"));
}

TEST_CASE("A mapped file that is truncated reads as zeros") {
  const TemporaryDirectory directory;
  const UniqueFd fd(open(directory.Write("file", std::string(1 << 20, 'x')).c_str(), O_RDWR));
  const auto file = Must(MappedFile::Map(fd.get()));
  REQUIRE(ftruncate(fd.get(), 1) == 0);
  CHECK(file->bytes()[500'000] == 0);
  CHECK(file->bytes()[0] == 'x');
}

}  // namespace sonde
