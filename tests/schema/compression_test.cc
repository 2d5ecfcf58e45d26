#include "schema/compression.h"

#include "tests/support/test.h"

namespace sonde {
namespace {

TEST_CASE("compressed bytes come back at any size, up to exactly the limit") {
  for (const size_t size : {0, 1, 1 << 20, (1 << 20) + 1, 5'000'000}) {
    std::string bytes(size, '\0');
    for (size_t i = 0; i < size; i += 7) bytes[i] = static_cast<char>(i % 251);
    CHECK((Must(Decompress(Must(Compress(bytes)), size)) == bytes));
  }
}

TEST_CASE("a compression bomb is refused by its stated size") {
  const std::string bomb = Must(Compress(std::string(8 << 20, 'x')));
  const Result<std::string> result = Decompress(bomb, (8 << 20) - 1);
  CHECK_THAT(MustFail(result), Has("past the limit of 8388607"));
  CHECK(result.error().kind == ErrorKind::kLimit);
}

TEST_CASE("a frame that misstates its size is refused") {
  // RFC 8878: the magic number, a header with a 128 KiB window and a 4-byte size, and one last
  // block that repeats a byte 1,000 times.
  const auto frame = [](uint32_t stated) {
    return std::string("\x28\xb5\x2f\xfd\x80\x38") +
           std::string(reinterpret_cast<const char*>(&stated), sizeof stated) +
           std::string("\x43\x1f\x00x", 4);
  };
  CHECK(Must(Decompress(frame(1000), 1 << 30)) == std::string(1000, 'x'));
  CHECK_FALSE(Decompress(frame(999), 1 << 30).ok());
  CHECK_FALSE(Decompress(frame(1 << 30), 1 << 30).ok());
}

}  // namespace
}  // namespace sonde
