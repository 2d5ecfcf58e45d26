// What the weights of folded text count, which only the user knows.
#pragma once

#include <string_view>

#include "base/result.h"

namespace sonde {

// Only with kSamples is the number of samples known.
enum class FoldedUnit { kUnknown, kSamples, kNanoseconds, kBytes };

// The error is ErrorKind::kInvalid, and lists the choices.
Result<FoldedUnit> FoldedUnitByName(std::string_view name);

}  // namespace sonde
