// Weights and names as text, for people and for JSON. Pure functions.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sonde {

// Such as "1.25 s", "3.50 MiB" or "42".
std::string FormatWeight(int64_t weight, std::string_view unit);

// Such as "12.5%".
std::string FormatShare(double part, double whole);

// In double quotes, as valid UTF-8 with control characters escaped.
std::string JsonString(std::string_view text);

// The text that `write` gives for each of `items`, with commas between.
template <typename Items, typename Write>
std::string CommaList(const Items& items, Write write) {
  std::string list;
  for (const auto& item : items) {
    if (!list.empty()) list += ", ";
    list += write(item);
  }
  return list;
}

}  // namespace sonde
