// Gives all processes that map one file the same Binary. For one thread at a time.
#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "agent/process/binary.h"
#include "agent/process/mapped_region.h"

namespace sonde {

class BinaryCache {
 public:
  // Never null: code without a readable file gets a stand-in. `proc_directory` and `root` are those
  // of a process that maps `region`, where known.
  std::shared_ptr<const Binary> Open(const MappedRegion& region,
                                     const std::optional<std::string>& proc_directory,
                                     const std::shared_ptr<const UniqueFd>& root);

  // Whether Open would probably find `region` without reading a new file.
  bool LikelyHas(const MappedRegion& region) const;

  // Closes the binaries that nobody has held for the last several calls.
  void Sweep();

 private:
  // Inode, device, size and modification time: a file that is rewritten in place is another file.
  using Identity = std::tuple<uint64_t, uint64_t, int64_t, int64_t, int64_t>;
  struct Entry {
    std::shared_ptr<const Binary> binary;
    int idle_sweeps = 0;
  };

  std::shared_ptr<const Binary> StandIn(Binary::Kind kind, const std::string& path);
  std::shared_ptr<const Binary> Vdso();

  std::map<Identity, Entry> files_;
  std::map<std::pair<Binary::Kind, std::string>, std::shared_ptr<const Binary>> stand_ins_;
  std::shared_ptr<const Binary> vdso_;
};

}  // namespace sonde
