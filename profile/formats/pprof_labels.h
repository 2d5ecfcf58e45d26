// pprof's labels may be numbers and may repeat a key, and Sonde's are texts with a key each. So a
// number with a unit is "512 bytes", and a key's further values are KEY#2, KEY#3 and so on. Pure.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "profile/labels.h"

namespace sonde::pprof {

struct Label {
  std::string_view key;
  std::string_view text;  // Empty for a number.
  int64_t number = 0;
  std::string_view unit;
};

Labels FromPprofLabels(std::span<const Label> labels);

// The way back. The result points into `labels`.
std::vector<Label> ToPprofLabels(const Labels& labels);

}  // namespace sonde::pprof
