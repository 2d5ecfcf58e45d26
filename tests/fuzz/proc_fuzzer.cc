// Fuzzes the parsers of what the kernel writes in /proc, /sys and perf's rings. Processes choose
// parts of that, such as their names and paths. An input's first byte picks the parser.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "agent/process/cgroup.h"
#include "agent/process/process_list.h"
#include "agent/samplers/perf_process_events.h"
#include "agent/symbols/kernel_symbols.h"
#include "tests/fuzz/target.h"

namespace sonde {
namespace {

void ReadMaps(std::string_view text) {
  AddressSpace space;
  EventTime time = 0;
  for (const MappedRegion& region : ParseExecutableRegions(text)) {
    PROMISE(region.start < region.end);
    if (++time % 2 == 0) {
      space.Map(region, time);
      PROMISE(space.Find(region.start, time) != nullptr);
    } else {
      space.AddListed(region, time % 4 == 1);
    }
  }
  ProcessAddress covered;
  for (const auto& [start, mapping] : space.current()) {
    PROMISE(covered <= mapping.region.start && mapping.region.start < mapping.region.end);
    covered = mapping.region.end;
  }
}

void ReadKernelSymbols(std::string_view text) {
  static const UniqueFd file(memfd_create("kallsyms", MFD_CLOEXEC));
  PROMISE(ftruncate(file.get(), 0) == 0);
  PROMISE(pwrite(file.get(), text.data(), text.size(), 0) == std::ssize(text));
  KernelSymbols symbols("/proc/self/fd/" + std::to_string(file.get()));
  for (const std::vector<uint64_t>& addresses :
       {std::vector<uint64_t>{0xffffffff81000010, 0, 0xffffffffc0a01004},
        std::vector<uint64_t>{0xffffffff81000011, UINT64_MAX, 0xffffffff81000200}}) {
    const auto found = symbols.Symbolize(addresses);
    PROMISE(!found.ok() || found->size() == addresses.size());
  }
}

void ReadCpuList(std::string_view text) {
  const auto cpus = ParseCpuList(text);
  PROMISE(!cpus.ok() || (!cpus->empty() && std::is_sorted(cpus->begin(), cpus->end())));
}

void ReadProcessEvent(Bytes record) {
  ByteReader reader(record);
  const auto header = reader.Read<perf_event_header>();
  const auto event = ParseProcessEvent(header, reader.ReadBytes(reader.remaining()));
  if (!event || event->kind == ProcessEvent::Kind::kLost) return;
  PROMISE(event->pid > 0);
  PROMISE(event->kind != ProcessEvent::Kind::kMap || event->region.start < event->region.end);
}

void ReadCgroups(std::string_view text) {
  for (const CgroupMembership& membership : ParseCgroupMemberships(text)) {
    Touch(membership.controllers);
    Touch(membership.path);
  }
  const std::string id = ContainerId(text);
  PROMISE(id.empty() || id.size() == 64);
  PROMISE(id.find_first_not_of("0123456789abcdef") == std::string::npos);
}

void Read(char parser, std::string_view text) {
  switch (parser) {
    case 'm':
      return ReadMaps(text);
    case 's':
      if (const auto status = ParseProcessStatus(text)) PROMISE(status->comm.size() < text.size());
      return;
    case 'k':
      return ReadKernelSymbols(text);
    case 'c':
      return ReadCpuList(text);
    case 'p':
      return ReadProcessEvent(AsBytes(text));
    case 'g':
      return ReadCgroups(text);
    case 'i':
      for (const CgroupMount& mount : ParseCgroupMounts(text)) Touch(mount.directory);
      return;
    default:
      return;
  }
}

}  // namespace
}  // namespace sonde

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input = sonde::AsText({data, size});
  if (!input.empty()) sonde::Read(input.front(), input.substr(1));
  return 0;
}
