#include "base/size.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace sonde {
namespace {

struct Unit {
  std::string_view name;
  int64_t size;
};

// Those that FormatSize uses come first, from the largest.
constexpr auto kUnits = std::to_array<Unit>({{"TiB", int64_t{1} << 40},
                                             {"GiB", 1 << 30},
                                             {"MiB", 1 << 20},
                                             {"KiB", 1 << 10},
                                             {"B", 1},
                                             {"kB", 1'000},
                                             {"KB", 1'000},
                                             {"MB", 1'000'000},
                                             {"GB", 1'000'000'000},
                                             {"TB", 1'000'000'000'000}});

// Far from overflow, so that callers may add sizes without checking.
constexpr int64_t kLargest = int64_t{1} << 60;

}  // namespace

Result<int64_t> ParseSize(std::string_view text) {
  if (text == "0") return 0;
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  const auto* unit = std::ranges::find(kUnits, Trim(text.substr(number.size())), &Unit::name);
  const std::vector<std::string_view> parts = Split(number, '.');
  const auto whole = ParseInteger<int64_t>(parts.front());
  const std::string_view decimals = parts.size() > 1 ? parts[1].substr(0, 6) : "0";
  const auto fraction = ParseInteger<int64_t>(decimals);
  if (!whole || !fraction || parts.size() > 2 || unit == kUnits.end()) {
    return Fail(ErrorKind::kInvalid,
                "{} is not a size; give a number and a unit, as in 500kB, 5MiB or 2GB",
                Quote(text));
  }
  if (*whole > kLargest / unit->size) {
    return Fail(ErrorKind::kInvalid, "the size {} is larger than a million TiB", Quote(text));
  }
  int64_t rest = *fraction * unit->size;
  for (size_t i = 0; i < decimals.size(); ++i) rest /= 10;
  return *whole * unit->size + rest;
}

std::string FormatSize(int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  const auto* unit =
      std::ranges::find_if(kUnits, [bytes](const Unit& known) { return bytes >= known.size; });
  return fmt::format("{:.1f} {}", static_cast<double>(bytes) / unit->size, unit->name);
}

}  // namespace sonde
