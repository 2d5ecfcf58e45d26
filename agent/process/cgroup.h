// Control groups, of version 1 and 2: the one that a user names, and those that a process is in.
// Any thread may call these.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace sonde {

struct Cgroup {
  uint32_t hierarchy = 0;  // 0 is version 2's.
  uint64_t id = 0;         // Unique in its hierarchy.
  std::string path;        // As /proc/PID/cgroup shows it to us.
  std::string directory;
};

// `text` is a folder in a cgroup file system, or a path as in /proc/PID/cgroup.
Result<Cgroup> ResolveCgroup(const std::string& text);

// Whether the process is in `cgroup` or below it.
bool IsInCgroup(pid_t pid, const Cgroup& cgroup);

// A line of /proc/PID/cgroup, as views into it.
struct CgroupMembership {
  uint32_t hierarchy = 0;
  std::string_view controllers;
  std::string_view path;
};

std::vector<CgroupMembership> ParseCgroupMemberships(std::string_view text);

// The 64-digit id that Docker, containerd, CRI-O and Podman put in a container's cgroup path, from
// the text of /proc/PID/cgroup. Empty if there is none.
std::string ContainerId(std::string_view memberships);

struct CgroupMount {
  bool is_version_2 = false;
  std::string root;  // The path in the hierarchy that is mounted.
  std::string directory;
  std::string options;  // For version 1, these name the controllers.
};

// From the text of /proc/PID/mountinfo. Version 2's come first.
std::vector<CgroupMount> ParseCgroupMounts(std::string_view text);

}  // namespace sonde
