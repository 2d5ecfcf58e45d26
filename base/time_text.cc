#include "base/time_text.h"

#include <algorithm>
#include <optional>

#include "base/text.h"

namespace sonde {
namespace {

using namespace std::chrono;

// In `shape`, a 0 stands for any digit.
bool HasShape(std::string_view text, std::string_view shape) {
  return std::ranges::equal(text, shape, [](char letter, char wanted) {
    return wanted == '0' ? letter >= '0' && letter <= '9' : letter == wanted;
  });
}

int NumberAt(std::string_view text, size_t at, size_t size = 2) {
  return ParseInteger<int>(text.substr(at, size)).value_or(0);
}

std::optional<sys_days> ReadDate(std::string_view text) {
  if (!HasShape(text, "0000-00-00")) return std::nullopt;
  const year_month_day date(year(NumberAt(text, 0, 4)), month(NumberAt(text, 5)),
                            day(NumberAt(text, 8)));
  if (!date.ok() || date.year() < 1900y || date.year() > 2161y) return std::nullopt;
  return date;
}

std::optional<Duration> ReadHoursAndMinutes(std::string_view text) {
  if (!HasShape(text, "00:00") || NumberAt(text, 0) > 23 || NumberAt(text, 3) > 59)
    return std::nullopt;
  return hours(NumberAt(text, 0)) + minutes(NumberAt(text, 3));
}

// Such as ":07" or ":07.25". A leap second becomes the start of the next minute.
std::optional<Duration> ReadSeconds(std::string_view text) {
  const std::string shape = text.size() > 4 ? ":00." + std::string(text.size() - 4, '0') : ":00";
  if (!HasShape(text, shape) || NumberAt(text, 1) > 60) return std::nullopt;
  return *ParseDuration(std::string(text.substr(1)) + "s");
}

std::optional<Duration> ReadZone(std::string_view text) {
  if (text == "Z" || text == "z") return Duration(0);
  const auto offset = ReadHoursAndMinutes(text.substr(1));
  if (!offset || (text[0] != '+' && text[0] != '-')) return std::nullopt;
  return text[0] == '-' ? -*offset : *offset;
}

std::optional<WallTime> ReadRfc3339(std::string_view text) {
  const size_t zone_at = text.find_first_of("Zz+-", 19);
  if (zone_at == text.npos || text.find_first_of("Tt ") != 10) return std::nullopt;
  const auto date = ReadDate(text.substr(0, 10));
  const auto minute = ReadHoursAndMinutes(text.substr(11, 5));
  const auto second = ReadSeconds(text.substr(16, zone_at - 16));
  const auto zone = ReadZone(text.substr(zone_at));
  if (!date || !minute || !second || !zone) return std::nullopt;
  return *date + *minute + *second - *zone;
}

}  // namespace

Result<WallTime> ParseTime(std::string_view text, WallTime now) {
  if (text == "now") return now;
  if (text.starts_with('-') || text.starts_with('+')) {
    SONDE_ASSIGN(const Duration distance, ParseDuration(text.substr(1)));
    return text.starts_with('-') ? now - distance : now + distance;
  }
  if (const auto time = ReadRfc3339(text)) return *time;
  return Fail(ErrorKind::kInvalid,
              "{} is not a time; give one with its zone, as in 2031-05-01T12:00:00Z, or one from "
              "now, as in -1h or +5m",
              Quote(text));
}

}  // namespace sonde
