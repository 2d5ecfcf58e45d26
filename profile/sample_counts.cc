#include "profile/sample_counts.h"

namespace sonde {

std::optional<size_t> CountColumn(const Profile& profile, size_t value) {
  const std::string& name = profile.value_types[value].name;
  if (name.ends_with("_samples")) return value;
  for (const std::string& candidate : {name + "_samples", std::string("samples")}) {
    const Result<size_t> column = profile.FindValue(candidate);
    if (column && profile.value_types[*column].unit == "count") return *column;
  }
  return std::nullopt;
}

}  // namespace sonde
