#include "agent/usage_meter.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "agent/process/cgroup.h"
#include "agent/process/process_list.h"

namespace sonde {
namespace {

Duration OwnThreadTime() {
  timespec own{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &own);
  return std::chrono::seconds(own.tv_sec) + Duration(own.tv_nsec);
}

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
  usage.cpu_time -= recordings + OwnThreadTime();
  return {usage};
}

std::vector<ProcessUsage> UsageMeter::Read(const Target& target) {
  Pass& pass = pass_ ? *pass_ : pass_.emplace(Pass{BootNow(), OwnThreadTime()});
  if (target.kind == Target::Kind::kPid) {
    return UsageReader().Read({target.pid}, CoverageOf(target), &pass.read);
  }
  if (!pass.pids) pass.pids = ListPids();
  Reader& kept = readers_[{target.kind, target.text}];
  if (!kept.usage) kept.usage = kept.reader.Read(*pass.pids, CoverageOf(target), &pass.read);
  return *kept.usage;
}

Duration UsageMeter::EndPass() {
  const std::optional<Pass> pass = std::exchange(pass_, std::nullopt);
  if (!pass) return {};
  std::erase_if(readers_, [](const auto& kept) { return !kept.second.usage; });
  for (auto& [target, kept] : readers_) kept.usage.reset();
  return std::max<Duration>(10 * (OwnThreadTime() - pass->cpu_time), 2 * (BootNow() - pass->start));
}

}  // namespace sonde
