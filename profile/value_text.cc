#include "profile/value_text.h"

#include <fmt/core.h>

#include <initializer_list>

#include "base/text.h"

namespace sonde {
namespace {

std::string Scaled(int64_t weight, double step, std::initializer_list<std::string_view> units) {
  auto value = static_cast<double>(weight);
  const std::string_view* unit = units.begin();
  if (weight == 0) return "0";
  if (value < step) return fmt::format("{} {}", weight, *unit);
  for (; value >= step && unit + 1 != units.end(); ++unit) value /= step;
  return fmt::format("{:.2f} {}", value, *unit);
}

}  // namespace

std::string FormatWeight(int64_t weight, std::string_view unit) {
  if (unit == "nanoseconds") return Scaled(weight, 1000, {"ns", "us", "ms", "s"});
  if (unit == "bytes") return Scaled(weight, 1024, {"B", "KiB", "MiB", "GiB", "TiB"});
  if (unit == "count" || unit.empty()) return std::to_string(weight);
  return fmt::format("{} {}", weight, Printable(unit));
}

std::string FormatShare(double part, double whole) {
  return fmt::format("{:.1f}%", whole > 0 ? 100 * part / whole : 0);
}

std::string JsonString(std::string_view text) {
  std::string json = "\"";
  for (const char byte : ToValidUtf8(text)) {
    if (static_cast<uint8_t>(byte) < 0x20 || byte == 0x7f) {
      json += fmt::format("\\u{:04x}", static_cast<int>(byte));
      continue;
    }
    if (byte == '"' || byte == '\\') json += '\\';
    json += byte;
  }
  return json + '"';
}

}  // namespace sonde
