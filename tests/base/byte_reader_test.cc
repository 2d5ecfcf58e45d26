#include "base/byte_reader.h"

#include "tests/support/test.h"

namespace sonde {

using namespace std::string_view_literals;

TEST_CASE("LEB128 numbers read as in the examples of the DWARF standard") {
  ByteReader reader(AsBytes("\xb9\x64\x7e\xff\x7e\x80\x01"sv));
  CHECK(reader.ReadUleb128() == 12857);
  CHECK(reader.ReadSleb128() == -2);
  CHECK(reader.ReadSleb128() == -129);
  CHECK(reader.ReadSleb128() == 128);
  CHECK(reader.ok());
  CHECK(reader.empty());
}

TEST_CASE("A read past the end gives zero and fails for good") {
  ByteReader reader(AsBytes("abc"));
  CHECK(reader.Read<uint32_t>() == 0);
  reader.Seek(0);
  CHECK(reader.Read<uint8_t>() == 0);
  CHECK_FALSE(reader.ok());
  CHECK(reader.empty());
}

TEST_CASE("A string or a number without an end is an error") {
  const std::string endless(20, '\x80');
  ByteReader number(AsBytes(endless));
  number.ReadUleb128();
  CHECK_FALSE(number.ok());
  ByteReader text(AsBytes("one\0two"sv));
  CHECK(text.ReadCString() == "one");
  CHECK(text.ReadCString().empty());
  CHECK_FALSE(text.ok());
}

}  // namespace sonde
