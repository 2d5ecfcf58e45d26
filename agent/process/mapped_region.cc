#include "agent/process/mapped_region.h"

#include <optional>

#include "base/text.h"

namespace sonde {
namespace {

std::string_view TakeField(std::string_view& line, char separator) {
  const std::string_view field = line.substr(0, line.find(separator));
  line.remove_prefix(std::min(field.size() + 1, line.size()));
  return field;
}

// START-END PERMISSIONS OFFSET DEVICE INODE, spaces, and a path that may hold more spaces.
std::optional<MappedRegion> ParseLine(std::string_view line) {
  const auto start = ParseInteger<uint64_t>(TakeField(line, '-'), 16);
  const auto end = ParseInteger<uint64_t>(TakeField(line, ' '), 16);
  if (TakeField(line, ' ').find('x') == std::string_view::npos) return std::nullopt;
  const auto offset = ParseInteger<uint64_t>(TakeField(line, ' '), 16);
  TakeField(line, ' ');
  const auto inode = ParseInteger<uint64_t>(TakeField(line, ' '));
  if (!start || !end || !offset || !inode || *start >= *end) return std::nullopt;
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  return MappedRegion{{*start}, {*end}, {*offset},
                      *inode,   0,      std::string(WithoutDeletedMark(line))};
}

}  // namespace

bool MappedRegion::AgreesWith(const MappedRegion& other) const {
  if (inode != other.inode) return false;
  if (inode == 0) return (path == "[vdso]") == (other.path == "[vdso]");
  return start.value - offset.value == other.start.value - other.offset.value;
}

std::vector<MappedRegion> ParseExecutableRegions(std::string_view maps) {
  std::vector<MappedRegion> regions;
  while (!maps.empty()) {
    if (auto region = ParseLine(TakeField(maps, '\n'))) regions.push_back(std::move(*region));
  }
  return regions;
}

std::string_view WithoutDeletedMark(std::string_view path) {
  constexpr std::string_view kMark = " (deleted)";
  if (path.ends_with(kMark)) path.remove_suffix(kMark.size());
  return path;
}

}  // namespace sonde
