// Three kinds of position that must not mix.
#pragma once

#include <compare>
#include <cstdint>

namespace sonde {

template <typename Tag>
struct Position {
  uint64_t value = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the implied 0 for a pointer.
  friend auto operator<=>(Position, Position) = default;
  friend Position operator+(Position position, uint64_t size) { return {position.value + size}; }
  friend Position operator-(Position position, uint64_t size) { return {position.value - size}; }
  friend uint64_t operator-(Position end, Position start) { return end.value - start.value; }
};

using ProcessAddress = Position<struct ProcessAddressTag>;  // Where code runs.
using ElfAddress = Position<struct ElfAddressTag>;          // Where its file says that it is.
using FileOffset = Position<struct FileOffsetTag>;          // Where its bytes are in that file.

}  // namespace sonde
