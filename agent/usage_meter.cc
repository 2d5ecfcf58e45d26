#include "agent/usage_meter.h"

#include <unistd.h>

#include <ctime>

#include "agent/process/cgroup.h"
#include "agent/process/process_list.h"

namespace sonde {
namespace {

constexpr Duration kUnusedKept = std::chrono::seconds(10);

UsageReader::Covers CoverageOf(const Target& target) {
  if (target.kind == Target::Kind::kName) {
    return [glob = target.text](pid_t pid, const std::string& comm) {
      return HasName(pid, comm, glob);
    };
  }
  if (target.kind == Target::Kind::kCgroup) {
    // It may well exist only later, or on another host.
    return [cgroup = ResolveCgroup(target.text)](pid_t pid, const std::string&) {
      return cgroup && IsInCgroup(pid, *cgroup);
    };
  }
  return [target](pid_t pid, const std::string&) {
    return target.kind == Target::Kind::kAll || pid == target.pid;
  };
}

}  // namespace

bool CoversThisProcess(const Target& target) {
  return CoverageOf(target)(getpid(), DescribeOwnProcess().comm);
}

std::vector<ProcessUsage> ReadHostProgram(const Target& target, Duration recordings) {
  ProcessUsage usage = ReadOwnUsage();
  if (!CoverageOf(target)(usage.pid, usage.comm)) return {};
  timespec own{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &own);
  usage.cpu_time -= recordings + std::chrono::seconds(own.tv_sec) + Duration(own.tv_nsec);
  return {usage};
}

std::vector<ProcessUsage> UsageMeter::Read(const Target& target, BootTime now) {
  if (target.kind == Target::Kind::kPid)
    return UsageReader().Read({target.pid}, CoverageOf(target));
  std::erase_if(readers_,
                [now](const auto& kept) { return now - kept.second.used_at > kUnusedKept; });
  Reader& kept = readers_[{target.kind, target.text}];
  kept.used_at = now;
  return kept.reader.Read(ListPids(), CoverageOf(target));
}

}  // namespace sonde
