// Reads the name of an enum back.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

namespace sonde {

// `names` are in the order of the enum.
template <typename Enum>
std::optional<Enum> Named(const auto& names, std::string_view name) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace sonde
