// Small operations on text that may hold any bytes.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sonde {

std::string_view Trim(std::string_view text);

// Keeps empty parts, so there is always at least one.
std::vector<std::string_view> Split(std::string_view text, char separator);

// Empty unless all of `text` is one number that fits.
template <typename T>
std::optional<T> ParseInteger(std::string_view text, int base = 10) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string ToHex(std::string_view bytes);
std::optional<std::string> FromHex(std::string_view hex);

// Replaces each byte that is not part of a valid character with U+FFFD.
std::string ToValidUtf8(std::string_view text);

// At most `limit` bytes of `text`, ending at a character boundary.
std::string_view ClipUtf8(std::string_view text, size_t limit);

// Safe for one line of a log or a terminal: control characters and invalid bytes become \xNN.
std::string Printable(std::string_view text);

// Printable, clipped and in double quotes, for naming bad input in a message.
std::string Quote(std::string_view text);

}  // namespace sonde
