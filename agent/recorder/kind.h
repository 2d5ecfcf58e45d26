// What a kind of recording measures.
#pragma once

#include <optional>
#include <string>

#include "profile/profile.h"

namespace sonde {

// Its profiles have the values `weight`, which is the default, then `events`, then "samples".
struct RecordingKind {
  std::string name;                 // As in --kind.
  ValueType weight;                 // Of Sample::weight.
  std::optional<ValueType> events;  // Of Sample::events, where a sample stands for several.
};

inline RecordingKind CpuKind() { return {"cpu", CpuValueTypes().front()}; }

}  // namespace sonde
