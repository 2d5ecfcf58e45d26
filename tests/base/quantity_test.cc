#include "base/size.h"
#include "base/time_text.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

TEST_CASE("a size needs a unit, which is a power of 1,000 or of 1,024") {
  CHECK(Must(ParseSize("5MiB")) == 5'242'880);
  CHECK(Must(ParseSize("2GB")) == 2'000'000'000);
  CHECK(Must(ParseSize("1.5 KiB")) == 1536);
  CHECK(Must(ParseSize("0")) == 0);
  for (const char* bad : {"", "10", "MiB", "-1MiB", "1,5GB", "1.2.3GB", "1.GB", "5Mb", "5M"}) {
    CHECK_THAT(MustFail(ParseSize(bad)), Has("not a size"));
  }
  CHECK_THAT(MustFail(ParseSize("9000000000TiB")), Has("larger than"));
  CHECK(FormatSize(1023) == "1023 B");
  CHECK(FormatSize(1'572'864) == "1.5 MiB");
}

TEST_CASE("a time has a zone, or is a distance from now") {
  const WallTime now(1'000'000'000s);  // date -u -d @1000000000
  for (const char* same : {"now", "+0s", "2001-09-09T01:46:40Z", "2001-09-09 03:46:40+02:00",
                           "2001-09-08t20:16:40.000-05:30"}) {
    CHECK(Must(ParseTime(same, now)) == now);
  }
  CHECK(Must(ParseTime("2001-09-09T01:46:40.25Z", now)) == now + 250ms);
  CHECK(Must(ParseTime("-1h", now)) == now - 1h);
  CHECK(Must(ParseTime("+5m", now)) == now + 5min);
  for (const char* bad : {"", "1h", "2001-09-09", "2001-09-09T01:46:40", "2001-02-29T00:00:00Z",
                          "2001-09-09T24:00:00Z", "2001-09-09T01:46:40.Z", "2001-09-09T01:46:40+",
                          "9999-01-01T00:00:00Z"}) {
    CHECK_THAT(MustFail(ParseTime(bad, now)), Has("not a time"));
  }
}

}  // namespace
}  // namespace sonde
