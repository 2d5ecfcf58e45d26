#include "profile/formats/folded_unit.h"

#include "base/text.h"

namespace sonde {

Result<FoldedUnit> FoldedUnitByName(std::string_view name) {
  if (name == "samples") return FoldedUnit::kSamples;
  if (name == "nanoseconds") return FoldedUnit::kNanoseconds;
  if (name == "bytes") return FoldedUnit::kBytes;
  return Fail(ErrorKind::kInvalid, "unknown unit {}; use samples, nanoseconds or bytes",
              Quote(name));
}

}  // namespace sonde
