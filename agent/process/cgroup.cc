#include "agent/process/cgroup.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <optional>

#include "base/file.h"
#include "base/text.h"

namespace sonde {
namespace {

constexpr size_t kContainerIdSize = 64;

// What follows `ancestor` in `path`, which is empty or starts with a slash.
std::optional<std::string_view> PathBelow(std::string_view ancestor, std::string_view path) {
  if (ancestor.ends_with('/')) ancestor.remove_suffix(1);
  if (!path.starts_with(ancestor)) return std::nullopt;
  path.remove_prefix(ancestor.size());
  return path.empty() || path[0] == '/' ? std::optional(path) : std::nullopt;
}

// mountinfo writes spaces and a few other bytes as \040.
std::string Unescape(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto byte = text[0] == '\\' && text.size() > 3
                          ? ParseInteger<uint8_t>(text.substr(1, 3), 8)
                          : std::nullopt;
    plain += byte ? static_cast<char>(*byte) : text[0];
    text.remove_prefix(byte ? 4 : 1);
  }
  return plain;
}

// Forms: ID, docker-ID.scope, cri-containerd-ID.scope, crio-ID, a.slice:cri-containerd:ID.
std::string_view ContainerIdIn(std::string_view name) {
  // A container's monitor runs outside it, in a group that is named after it.
  if (name.find("conmon") != std::string_view::npos) return {};
  if (name.ends_with(".scope")) name.remove_suffix(6);
  const std::string_view id = name.substr(name.find_last_of("-:") + 1);
  const bool is_hex = id.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  return id.size() == kContainerIdSize && is_hex ? id : std::string_view();
}

std::optional<uint32_t> HierarchyOf(const CgroupMount& mount, std::string_view own_memberships) {
  if (mount.is_version_2) return 0;
  const auto options = Split(mount.options, ',');
  for (const CgroupMembership& membership : ParseCgroupMemberships(own_memberships)) {
    const std::string_view controller = Split(membership.controllers, ',')[0];
    if (membership.hierarchy != 0 && std::count(options.begin(), options.end(), controller) != 0) {
      return membership.hierarchy;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<CgroupMembership> ParseCgroupMemberships(std::string_view text) {
  std::vector<CgroupMembership> memberships;
  for (const std::string_view line : Split(text, '\n')) {
    const auto fields = Split(line, ':');  // The path may hold more colons.
    const auto hierarchy = ParseInteger<uint32_t>(fields[0]);
    if (!hierarchy || fields.size() < 3) continue;
    memberships.push_back(
        {*hierarchy, fields[1], line.substr(fields[0].size() + fields[1].size() + 2)});
  }
  return memberships;
}

std::string ContainerId(std::string_view memberships) {
  for (const CgroupMembership& membership : ParseCgroupMemberships(memberships)) {
    const auto names = Split(membership.path, '/');
    for (auto name = names.rbegin(); name != names.rend(); ++name) {  // The innermost, if nested.
      if (const std::string_view id = ContainerIdIn(*name); !id.empty()) return std::string(id);
    }
  }
  return {};
}

// ID PARENT DEVICE ROOT DIRECTORY OPTIONS [TAG...] - TYPE SOURCE SUPER_OPTIONS
std::vector<CgroupMount> ParseCgroupMounts(std::string_view text) {
  std::vector<CgroupMount> mounts;
  for (const std::string_view line : Split(text, '\n')) {
    const auto fields = Split(line, ' ');
    if (fields.size() < 10 || fields[fields.size() - 4] != "-") continue;
    const std::string_view type = fields[fields.size() - 3];
    if (type != "cgroup" && type != "cgroup2") continue;
    mounts.push_back(
        {type == "cgroup2", Unescape(fields[3]), Unescape(fields[4]), std::string(fields.back())});
  }
  std::stable_partition(mounts.begin(), mounts.end(),
                        [](const CgroupMount& mount) { return mount.is_version_2; });
  return mounts;
}

Result<Cgroup> ResolveCgroup(const std::string& text) {
  SONDE_ASSIGN(const std::string mount_info, ReadFile("/proc/self/mountinfo"));
  SONDE_ASSIGN(const std::string own, ReadFile("/proc/self/cgroup"));
  const std::vector<CgroupMount> mounts = ParseCgroupMounts(mount_info);
  const std::string path = text.starts_with('/') ? text : "/" + text;
  std::vector<std::string> candidates = {path};
  for (const CgroupMount& mount : mounts) {
    if (const auto below = PathBelow(mount.root, path))
      candidates.push_back(mount.directory + std::string(*below));
  }
  for (const std::string& candidate : candidates) {
    std::array<char, PATH_MAX> directory;
    struct stat status {};
    if (text.empty() || realpath(candidate.c_str(), directory.data()) == nullptr ||
        stat(directory.data(), &status) != 0 || !S_ISDIR(status.st_mode)) {
      continue;
    }
    for (const CgroupMount& mount : mounts) {
      const auto below = PathBelow(mount.directory, directory.data());
      const auto hierarchy = below ? HierarchyOf(mount, own) : std::nullopt;
      if (!hierarchy) continue;
      const std::string root = mount.root == "/" && !below->empty() ? "" : mount.root;
      return Cgroup{*hierarchy, status.st_ino, root + std::string(*below), directory.data()};
    }
  }
  return Fail(
      ErrorKind::kNotFound,
      "there is no cgroup {}; give a folder under /sys/fs/cgroup, or a path as in /proc/PID/cgroup",
      Quote(text));
}

bool IsInCgroup(pid_t pid, const Cgroup& cgroup) {
  const Result<std::string> text = ReadFile(fmt::format("/proc/{}/cgroup", pid));
  if (!text.ok()) return false;
  const auto memberships = ParseCgroupMemberships(*text);
  return std::any_of(
      memberships.begin(), memberships.end(), [&](const CgroupMembership& membership) {
        return membership.hierarchy == cgroup.hierarchy && PathBelow(cgroup.path, membership.path);
      });
}

}  // namespace sonde
