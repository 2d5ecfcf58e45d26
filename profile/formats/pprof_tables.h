// A pprof file as it is on the wire, with no reference followed yet: any table may come last. The
// samples, which are most of a file, are added up into a tree as they arrive.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "profile/formats/byte_source.h"
#include "profile/formats/read_options.h"
#include "profile/profile.h"

namespace sonde::pprof {

// A message that holds only numbers, by field number. Entry 0 is unused.
template <uint32_t kLastField>
using Numbers = std::array<uint64_t, kLastField + 1>;

struct Location {
  uint64_t id = 0;
  uint64_t mapping = 0;
  uint64_t address = 0;
  size_t first_line = 0;  // The innermost.
  size_t end_line = 0;
};

// A parent comes before its children, and entry 0 is the root.
struct Call {
  uint64_t location = 0;
  uint32_t parent = 0;
};

struct Sample {
  uint32_t call = 0;
  uint32_t label_set = 0;
};

struct Tables {
  std::vector<Numbers<2>> sample_types;
  std::vector<Numbers<6>> mappings;
  std::vector<Numbers<4>> functions;
  std::vector<Location> locations;
  std::vector<Numbers<2>> lines;
  std::vector<uint64_t> comments;
  Numbers<2> period_type{};
  Numbers<14> numbers{};  // The profile's own.

  std::string texts;
  std::vector<size_t> text_bounds = {0};  // Text N lies between entries N and N + 1.
  std::vector<Numbers<4>> labels;
  std::vector<size_t> label_bounds = {0, 0};  // Likewise for sets. Set 0 is the empty one.

  std::vector<Call> calls = std::vector<Call>(1);
  std::vector<Sample> samples;
  std::vector<int64_t> totals;  // One for each value. Empty if there is no sample.
  std::vector<int64_t> values;  // A row for each of `samples`.

  size_t Bytes() const;  // Roughly the memory that it takes to make them.
};

// Whether `head`, the start of a file, is that of a pprof file and not of a text.
bool Recognize(std::string_view head);

Result<Tables> ReadTables(ByteSource& source, const ReadOptions& options);

}  // namespace sonde::pprof
