// Reads the type descriptors that Go's garbage collector and reflection use (internal/abi/type.go),
// which no stripping removes. Immutable once built, so threads may share it. Must not outlive
// `file`.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "agent/elf/relocations.h"

namespace sonde {

// reflect.Kind, as far as it is needed. Any other value may occur.
enum class GoKind : uint8_t { kMap = 21, kPointer, kSlice, kString, kStruct };

struct GoType {
  ElfAddress address;
  uint64_t size = 0;
  GoKind kind{};
};

struct GoField {
  std::string_view name;
  GoType type;
  uint64_t stored_offset = 0;  // Before Go 1.19, shifted left by one.
};

// A type that cannot be read has no kind, element or fields, so lookups can be chained.
class GoTypes {
 public:
  GoTypes(const ElfFile& file, ElfRange descriptors)
      : file_(file), relocations_(file), descriptors_(descriptors) {}

  // A linear search for a struct, map or slice with a name such as "runtime.g".
  std::optional<GoType> Find(std::string_view name) const;

  // Of a pointer or a slice.
  GoType Element(const GoType& type) const;

  std::vector<GoField> Fields(const GoType& type) const;

 private:
  GoType TypeBehind(ElfAddress pointer) const;

  const ElfFile& file_;
  Relocations relocations_;
  ElfRange descriptors_;
};

}  // namespace sonde
