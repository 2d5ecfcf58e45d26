// How far a profile can be trusted. A value; filters leave its counts as they were recorded.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace sonde {

struct Quality {
  std::set<std::string> samplers;
  uint64_t samples = 0;                        // Taken, and in the profile.
  uint64_t lost = 0;                           // Due, but not in the profile.
  std::map<std::string, uint64_t> incomplete;  // Samples under [incomplete], by reason.
  uint64_t in_kernel = 0;                      // Samples whose walk was finished in the kernel.
  uint64_t unnamed = 0;                        // Samples whose innermost function has no name.
  uint64_t labels_clipped = 0;                 // Samples with a label shortened or left out.
  uint64_t labels_unreadable = 0;              // Samples whose labels could not be read.
  uint64_t truncated = 0;   // Weight under [other], in the default value. Set by profile/.
  uint64_t missed_cpu = 0;  // Nanoseconds of CPU time that the sampler knows it did not see.
  std::set<std::string> notes;

  uint64_t IncompleteSamples() const;

  // Counts saturate. The sets and the map are bounded, and a note says when one is full.
  void Merge(const Quality& other);

  bool operator==(const Quality&) const = default;
};

// One JSON object, with a member for each field.
std::string QualityJson(const Quality& quality);

}  // namespace sonde
