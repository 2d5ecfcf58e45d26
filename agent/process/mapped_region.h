// An executable mapping, as the kernel describes it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "agent/elf/address.h"

namespace sonde {

struct MappedRegion {
  ProcessAddress start;
  ProcessAddress end;
  FileOffset offset;
  uint64_t inode = 0;             // 0 when there is no file.
  uint64_t inode_generation = 0;  // 0 when unknown.
  std::string path;               // Without the kernel's " (deleted)".

  // Whether both put the same bytes at the addresses that they share.
  bool AgreesWith(const MappedRegion& other) const;
};

// The executable regions in the text of /proc/PID/maps. Lines that make no sense are skipped.
std::vector<MappedRegion> ParseExecutableRegions(std::string_view maps);

std::string_view WithoutDeletedMark(std::string_view path);

}  // namespace sonde
