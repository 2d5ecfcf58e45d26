#include "sdk/own_mappings.h"

#include <link.h>

#include <algorithm>
#include <set>

#include "base/file.h"
#include "sdk/capture_ring.h"
#include "sdk/fork_gate.h"

namespace sonde {
namespace {

using LibraryVisitor = std::function<bool(const dl_phdr_info&)>;

// Until `visit` gives false. Meanwhile no library is added or unmapped.
void VisitLibraries(LibraryVisitor visit) {
  // A child inherits the loader's lock as it is, and would hang in dlopen if we held it.
  const ForkHeldOff fork_held_off;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* visitor) noexcept {
        return (*static_cast<LibraryVisitor*>(visitor))(*library) ? 0 : 1;
      },
      &visit);
}

// The last library in the loader's list when ours was loaded. It came with the program or with us,
// so it stays, and whatever is loaded later follows it.
const void* last_permanent_library = nullptr;

[[gnu::constructor(101)]] void MeetLoader() {
  VisitLibraries([](const dl_phdr_info& library) {
    last_permanent_library = library.dlpi_phdr;
    return true;
  });
}

void AppendCodeAddresses(const dl_phdr_info& library, std::vector<ProcessAddress>& addresses) {
  for (const ElfW(Phdr) & segment : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) {
      addresses.push_back({library.dlpi_addr + segment.p_vaddr});
      return;
    }
  }
}

// `regions` are sorted.
const MappedRegion* RegionAt(const std::vector<MappedRegion>& regions, ProcessAddress address) {
  const auto found = std::ranges::partition_point(
      regions, [address](const MappedRegion& region) { return region.end <= address; });
  return found != regions.end() && found->start <= address ? &*found : nullptr;
}

std::shared_ptr<Process> ProcessWith(const std::vector<MappedRegion>& regions) {
  auto process = std::make_shared<Process>();
  process->pid = getpid();
  // A listing of the table's own would be of another time.
  process->needs_listing = false;
  process->listed_since_sweep = true;
  for (const MappedRegion& region : regions) process->space.Map(region, 0);
  return process;
}

}  // namespace

std::vector<MappedRegion> OwnMappings::RegionsThroughout(const Listing& before,
                                                         const Listing& after) {
  const uint64_t loads = after.loads - before.loads;
  const uint64_t unloads = after.unloads - before.unloads;
  if (unloads == 0) return after.regions;
  if (loads == 0) return before.regions;
  // A library that is in both listings may still have left and come back, with another in its place
  // meanwhile. It is then among the last in the loader's list, or mapped and not yet in that list.
  const size_t doubted =
      unloads > 1 ? std::min<size_t>(loads - 1, after.libraries.size() - after.permanent) : 0;
  std::set<uint64_t> trusted_inodes = {0};
  for (const ProcessAddress address :
       std::span(after.libraries).first(after.libraries.size() - doubted)) {
    if (const MappedRegion* code = RegionAt(after.regions, address)) {
      trusted_inodes.insert(code->inode);
    }
  }
  std::vector<MappedRegion> regions;
  for (const MappedRegion& region : after.regions) {
    const MappedRegion* earlier = RegionAt(before.regions, region.start);
    if (earlier != nullptr && earlier->AgreesWith(region) && earlier->path == region.path &&
        trusted_inodes.contains(region.inode)) {
      regions.push_back(region);
    }
  }
  return regions;
}

Status OwnMappings::Refresh(bool is_doubted) {
  Listing now;
  std::optional<Result<std::string>> maps;
  VisitLibraries([&](const dl_phdr_info& library) {
    if (now.time == 0) {
      now = {CaptureClock(), library.dlpi_adds, library.dlpi_subs};
      if (current_ && !is_doubted && now.loads == listing_.loads && now.unloads == listing_.unloads)
        return false;
      // Unlike /proc/self, this outlasts the main thread.
      maps = ReadFile("/proc/thread-self/maps");
    }
    AppendCodeAddresses(library, now.libraries);
    if (library.dlpi_phdr == last_permanent_library) now.permanent = now.libraries.size();
    return true;
  });
  if (!maps) {
    if (intervals_.empty() || intervals_.back().process != current_) {
      intervals_.push_back({.process = current_});
    }
    intervals_.back().end = now.time;
    return {};
  }
  if (!maps->ok()) return maps->error();
  now.regions = ParseExecutableRegions(**maps);
  if (current_) intervals_.push_back({now.time, ProcessWith(RegionsThroughout(listing_, now))});
  current_ = ProcessWith(now.regions);
  listing_ = std::move(now);
  return {};
}

Process& OwnMappings::At(EventTime time) {
  if (!unknown_) unknown_ = ProcessWith({});
  if ((intervals_.empty() || intervals_.back().end < time) && !Refresh().ok()) return *unknown_;
  const auto found = std::ranges::lower_bound(intervals_, time, {}, &Interval::end);
  return found != intervals_.end() && time > forgotten_until_ ? *found->process : *unknown_;
}

void OwnMappings::Sweep() {
  while (!intervals_.empty() && intervals_.front().end < last_sweep_) {
    forgotten_until_ = intervals_.front().end;
    intervals_.pop_front();
  }
  last_sweep_ = CaptureClock();
}

}  // namespace sonde
