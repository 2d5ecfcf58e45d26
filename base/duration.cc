#include "base/duration.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace sonde {
namespace {

struct Unit {
  std::string_view name;
  Duration size;
};

constexpr std::array<Unit, 7> kUnits = {{{"d", std::chrono::hours(24)},
                                         {"h", std::chrono::hours(1)},
                                         {"m", std::chrono::minutes(1)},
                                         {"s", std::chrono::seconds(1)},
                                         {"ms", std::chrono::milliseconds(1)},
                                         {"us", std::chrono::microseconds(1)},
                                         {"ns", Duration(1)}}};

// Far from overflow, so that callers may add a duration to a time without checking.
constexpr Duration kLongest = std::chrono::hours(24) * 36500;

std::string_view TakePrefix(std::string_view& text, size_t size) {
  const std::string_view prefix = text.substr(0, size);
  text.remove_prefix(prefix.size());
  return prefix;
}

}  // namespace

Result<Duration> ParseDuration(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789";
  Duration total{0};
  std::string_view rest = text;
  do {
    const auto whole = ParseInteger<int64_t>(TakePrefix(rest, rest.find_first_not_of(kDigits)));
    std::string_view fraction;
    if (rest.starts_with('.')) {
      fraction = TakePrefix(rest, rest.find_first_not_of(kDigits, 1)).substr(1);
    }
    const std::string_view name = TakePrefix(rest, rest.find_first_of(kDigits));
    const auto* unit = std::find_if(kUnits.begin(), kUnits.end(),
                                    [name](const Unit& known) { return known.name == name; });
    if (!whole || unit == kUnits.end()) {
      return Fail(ErrorKind::kInvalid,
                  "{} is not a duration; give a number and a unit, as in 500ms, 10s, 5m, 2h or 3d",
                  Quote(text));
    }
    if (*whole > (kLongest - total) / unit->size) {
      return Fail(ErrorKind::kInvalid, "the duration {} is longer than 100 years", Quote(text));
    }
    total += *whole * unit->size;
    Duration place = unit->size;
    for (const char digit : fraction) {
      place /= 10;
      total += (digit - '0') * place;
    }
  } while (!rest.empty());
  return total;
}

std::string FormatDuration(Duration duration) {
  if (duration.count() == 0) return "0s";
  const auto* unit = std::find_if(kUnits.begin(), kUnits.end(), [duration](const Unit& known) {
    return (duration % known.size).count() == 0;
  });
  return fmt::format("{}{}", duration / unit->size, unit->name);
}

}  // namespace sonde
