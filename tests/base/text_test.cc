#include "base/text.h"

#include "base/duration.h"
#include "tests/support/test.h"

namespace sonde {

using namespace std::chrono_literals;

TEST_CASE("Text is clipped at a character boundary") {
  CHECK(ClipUtf8("München", 2) == "M");
  CHECK(ClipUtf8("München", 3) == "Mü");
  CHECK(ClipUtf8("a😀", 4) == "a");
}

TEST_CASE("Invalid UTF-8 is replaced and valid text is kept") {
  CHECK(ToValidUtf8("Mü😀") == "Mü😀");
  CHECK(ToValidUtf8("a\xffz\xc3") == "a\uFFFDz\uFFFD");
  CHECK(ToValidUtf8("\xed\xa0\x80") == "\uFFFD\uFFFD\uFFFD");
}

TEST_CASE("Printable text cannot start a line or steer a terminal") {
  CHECK(Printable("a\nb\x1b[0mü\xc2\x9b") == "a\\x0ab\\x1b[0mü\\xc2\\x9b");
}

TEST_CASE("Durations are read with their units and written back") {
  CHECK(Must(ParseDuration("10s")) == 10s);
  CHECK(Must(ParseDuration("1.5m")) == 90s);
  CHECK(Must(ParseDuration("1h30m")) == 90min);
  CHECK(FormatDuration(72h) == "3d");
  CHECK(FormatDuration(1500ms) == "1500ms");
}

TEST_CASE("A bad duration is refused with an example of a good one") {
  for (const char* text : {"", "10", "s", "-1s", "1x", "1s1", "1 s", "1..2s"}) {
    CHECK_THAT(MustFail(ParseDuration(text)), Has("10s"));
  }
  CHECK_THAT(MustFail(ParseDuration("999999999999d")), Has("100 years"));
}

}  // namespace sonde
