#include "agent/process/process_key.h"

#include <sys/stat.h>
#include <unistd.h>

#include "agent/process/process_list.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

namespace sonde {
namespace {

uint64_t InodeOf(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

ProcessKey ReadKey(const std::string& folder, pid_t own_pid) {
  const auto stat = ReadFile(folder + "/stat");
  const auto status = stat ? ParseProcessStatus(*stat) : std::nullopt;
  return {own_pid, InodeOf(folder + "/ns/pid"), status ? status->start_ticks : 0,
          InodeOf("/proc/self/ns/time")};
}

// NSpid lists a pid for each nested namespace, the process's own last.
pid_t InnermostPid(const std::string& folder, pid_t ours) {
  const auto status = ReadFile(folder + "/status");
  if (!status) return ours;
  for (const std::string_view line : Split(*status, '\n')) {
    if (!line.starts_with("NSpid:")) continue;
    return ParseInteger<pid_t>(Trim(line.substr(line.find_last_of(":\t") + 1))).value_or(ours);
  }
  return ours;
}

// The text is BOOT/PID_NAMESPACE/PID/START/TIME_NAMESPACE. Later releases may add fields.
std::optional<ProcessKey> ParseKey(std::string_view text, std::string_view boot_id) {
  const std::vector<std::string_view> fields = Split(text, '/');
  if (fields.size() < 5 || fields[0] != boot_id) return std::nullopt;
  const auto number = [&](size_t i) { return ParseInteger<uint64_t>(fields[i]).value_or(0); };
  return ProcessKey{static_cast<pid_t>(number(2)), number(1), number(3), number(4)};
}

}  // namespace

bool IsSameProcess(const ProcessKey& a, const ProcessKey& b) {
  const bool namespaces_known = a.pid_namespace != 0 && b.pid_namespace != 0;
  // The kernel reuses both pids and the numbers of namespaces, which only the start tells apart.
  const bool starts_comparable =
      a.start != 0 && b.start != 0 && a.time_namespace == b.time_namespace;
  if (a.pid != b.pid || (namespaces_known && a.pid_namespace != b.pid_namespace)) return false;
  return starts_comparable ? a.start == b.start : namespaces_known;
}

std::string OwnProcessKey() {
  const ProcessKey key = ReadKey("/proc/self", getpid());
  return fmt::format("{}/{}/{}/{}/{}", BootId(), key.pid_namespace, key.pid, key.start,
                     key.time_namespace);
}

std::map<std::string, pid_t> FindProcesses(const std::vector<std::string>& keys) {
  const std::string boot_id = BootId();
  std::multimap<pid_t, std::pair<std::string, ProcessKey>> wanted;
  for (const std::string& text : keys) {
    if (const auto key = ParseKey(text, boot_id)) wanted.insert({key->pid, {text, *key}});
  }
  std::map<std::string, pid_t> found;
  if (wanted.empty()) return found;
  for (const pid_t pid : ListPids()) {
    const std::string folder = fmt::format("/proc/{}", pid);
    const auto [first, last] = wanted.equal_range(InnermostPid(folder, pid));
    if (first == last) continue;
    const ProcessKey seen = ReadKey(folder, first->first);
    for (auto entry = first; entry != last; ++entry) {
      if (IsSameProcess(entry->second.second, seen)) found[entry->second.first] = pid;
    }
  }
  return found;
}

}  // namespace sonde
