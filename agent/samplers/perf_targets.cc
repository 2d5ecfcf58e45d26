#include "agent/samplers/perf_targets.h"

#include <dirent.h>

#include <csignal>

#include "agent/process/process_files.h"
#include "agent/samplers/name_pattern.h"
#include "agent/samplers/perf_thread_names.h"
#include "base/file.h"
#include "base/text.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

constexpr Duration kSearchInterval = 40ms;
// A process mostly gets its name and its cgroup when young, so older ones are examined less often.
constexpr Duration kFullSearchInterval = 1s;
// Searching takes at most one part in this many of the time, however many processes there are.
constexpr int kSearchShare = 20;
constexpr int kMostThreadListings = 4;

std::vector<pid_t> NumbersIn(const std::string& folder) {
  std::vector<pid_t> numbers;
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.c_str()), closedir);
  while (const dirent* entry = entries ? readdir(entries.get()) : nullptr) {
    if (const auto number = ParseInteger<pid_t>(entry->d_name)) numbers.push_back(*number);
  }
  return numbers;
}

Duration ReadClock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

Duration CpuTimeOf(pid_t pid) {
  clockid_t clock = 0;
  return clock_getcpuclockid(pid, &clock) == 0 ? ReadClock(clock) : Duration(0);
}

}  // namespace

Result<std::unique_ptr<PerfTargets>> PerfTargets::Start(const Target& target, PerfTimers& timers) {
  std::unique_ptr<PerfTargets> targets(new PerfTargets(target, timers));
  switch (target.kind) {
    case Target::Kind::kAll:
      SONDE_TRY(timers.AttachToEverything());
      targets->matched_ = true;
      return targets;
    case Target::Kind::kPid:
    case Target::Kind::kTree:
      SONDE_TRY(targets->Attach(target.pid));
      targets->matched_ = true;
      return targets;
    case Target::Kind::kName: {
      SONDE_ASSIGN(targets->name_, CompileNamePattern(target.text));
      break;
    }
    case Target::Kind::kCgroup: {
      SONDE_ASSIGN(targets->cgroup_, ResolveCgroup(target.text));
      break;
    }
  }
  const Status searched = targets->Search(true);
  if (!searched.ok() && targets->news_.attached.empty()) return searched.error();
  return targets;
}

bool PerfTargets::IsSearched() const {
  return target_.kind == Target::Kind::kName || target_.kind == Target::Kind::kCgroup;
}

bool PerfTargets::NameMatches(const std::string& name) const {
  return sonde_name_matches(&name_, name.data(), name.size());
}

bool PerfTargets::Matches(pid_t pid) const {
  if (target_.kind == Target::Kind::kCgroup) return IsInCgroup(pid, cgroup_);
  if (const auto comm = ReadThreadName(pid); comm && NameMatches(*comm)) return true;
  const Result<std::string> link = ReadLink(fmt::format("/proc/{}/exe", pid));
  const std::string path(link.ok() ? WithoutDeletedMark(*link) : "");
  return link.ok() && NameMatches(path.substr(path.rfind('/') + 1));
}

// A thread that starts meanwhile may or may not inherit timers, so it gets its own in any case.
// The sampler heeds only one timer of a thread.
Status PerfTargets::Attach(pid_t pid) {
  const EventTime joined = ReadClock(CLOCK_MONOTONIC).count();
  std::set<pid_t> tried;
  for (int listing = 0; listing < kMostThreadListings; ++listing) {
    const size_t before = tried.size();
    for (const pid_t tid : NumbersIn(fmt::format("/proc/{}/task", pid))) {
      if (!tried.insert(tid).second) continue;
      Status attached = timers_.AttachToThread(pid, tid);
      if (attached.ok() || attached.error().kind == ErrorKind::kNotFound) continue;
      timers_.Detach(pid);
      return attached;
    }
    if (tried.size() == before) break;
  }
  members_[pid] = {.joined = joined};
  news_.attached_threads.insert(news_.attached_threads.end(), tried.begin(), tried.end());
  news_.attached.push_back(pid);
  return {};
}

Status PerfTargets::Examine(pid_t pid, bool is_new) {
  const auto member = members_.find(pid);
  const bool was_member = member != members_.end();
  const bool is_member = was_member && member->second.left == kNever;
  if (Matches(pid) == is_member) return {};
  if (is_member) {
    if (!LiveProcDirectory(pid)) return {};  // It has ended, and its last samples still count.
    member->second.left = ReadClock(CLOCK_MONOTONIC).count();
    // In a cgroup, the children that stayed behind depend on its timers.
    if (target_.kind == Target::Kind::kName) timers_.Detach(pid);
    return {};
  }
  matched_ = true;
  const Duration used = CpuTimeOf(pid);
  SONDE_TRY(Attach(pid));
  if (is_new && !was_member) news_.missed_cpu += used.count();
  return {};
}

// Goes on after a process that cannot be sampled, and gives the last such failure.
Status PerfTargets::Search(bool is_first) {
  const BootTime now = BootNow();
  const Duration cpu_before = ReadClock(CLOCK_THREAD_CPUTIME_ID);
  const bool is_full = now >= next_full_search_;
  Status status;
  std::unordered_map<pid_t, BootTime> listed;
  for (const pid_t pid : NumbersIn("/proc")) {
    const auto known = listed_.find(pid);
    const BootTime since = known != listed_.end() ? known->second : is_first ? BootTime() : now;
    listed[pid] = since;
    const bool is_young = now - since < kFullSearchInterval;
    if (!is_full && !is_young) continue;
    if (Status examined = Examine(pid, is_young); !examined.ok()) status = std::move(examined);
  }
  listed_ = std::move(listed);
  if (!status.ok()) news_.notes.insert("some processes were left out: " + status.error().message);

  const Duration pause = (ReadClock(CLOCK_THREAD_CPUTIME_ID) - cpu_before) * kSearchShare;
  next_search_ = now + (is_full ? kSearchInterval : std::max(kSearchInterval, pause));
  if (is_full) next_full_search_ = now + std::max(kFullSearchInterval, pause);
  return status;
}

void PerfTargets::Apply(const ThreadEvent& event) {
  if (!IsSearched() || event.tid != event.pid) return;
  const auto member = members_.find(event.pid);
  if (member != members_.end() && member->second.joined > event.time) return;
  if (event.creator != 0) {
    const auto parent = members_.find(event.parent);
    if (target_.kind == Target::Kind::kCgroup && parent != members_.end()) {
      members_[event.pid] = {.joined = event.time, .left = parent->second.left};
    } else {
      members_.erase(event.pid);
    }
    return;
  }
  if (target_.kind == Target::Kind::kName && member != members_.end() &&
      member->second.left == kNever && !NameMatches(event.name) && !Matches(event.pid)) {
    member->second.left = event.time;
    timers_.Detach(event.pid);
  }
}

PerfTargets::News PerfTargets::Update() {
  // A failure is in the notes.
  if (IsSearched() && BootNow() >= next_search_) std::ignore = Search(false);
  return std::exchange(news_, {});
}

bool PerfTargets::Covers(pid_t pid, EventTime time) const {
  if (target_.kind == Target::Kind::kPid) return pid == target_.pid;
  if (!IsSearched()) return pid > 0;
  const auto member = members_.find(pid);
  return member != members_.end() && time < member->second.left;
}

void PerfTargets::Sweep() {
  std::erase_if(members_, [](const auto& entry) { return entry.second.has_ended; });
  for (auto& [pid, member] : members_) member.has_ended = kill(pid, 0) != 0 && errno == ESRCH;
}

}  // namespace sonde
