#include "profile/formats/folded.h"

#include <map>

#include "profile/encoding.h"
#include "profile/function_tree.h"
#include "profile/groups.h"

namespace sonde {
namespace {

std::string Escaped(std::string_view name) {
  std::string text;
  for (; !name.empty(); name.remove_prefix(name.starts_with("\r\n") ? 2 : 1)) {
    const char byte = name.front();
    text += byte == ';' ? ':' : byte == '\n' || byte == '\r' ? ' ' : byte;
  }
  return text;
}

std::vector<std::string> GroupPrefixes(const Groups& groups, const std::vector<std::string>& by) {
  std::vector<std::string> prefixes;
  for (const std::vector<std::string_view>& values : groups.values) {
    std::string& prefix = prefixes.emplace_back();
    for (size_t key = 0; key < by.size(); ++key) {
      prefix += Escaped(by[key]) + "=" + Escaped(values[key]) + ";";
    }
  }
  return prefixes;
}

}  // namespace

Result<std::string> WriteFolded(const Profile& profile, const std::vector<std::string>& by) {
  const FunctionTree tree(profile);
  const Groups groups(profile, by);
  const std::vector<std::string> prefixes = GroupPrefixes(groups, by);
  std::vector<std::string> names;
  for (const Function& function : profile.functions) {
    names.push_back(Escaped(function.name));
    if (function.kind == FrameKind::kKernel) names.back() += kKernelSuffix;
  }
  // With a separator after each name.
  std::vector<size_t> sizes(tree.paths.size());
  for (PathId path = 1; path < sizes.size(); ++path) {
    sizes[path] = sizes[tree.paths[path].parent] + names[tree.paths[path].function].size() + 1;
  }

  std::map<std::pair<uint32_t, PathId>, int64_t> weights;
  size_t size = 0;
  for (size_t stack = 0; stack < profile.stacks.size(); ++stack) {
    const int64_t weight = profile.ValuesOf(stack)[profile.default_value];
    if (weight == 0) continue;
    const uint32_t group = groups.group_of_label_set[profile.stacks[stack].labels];
    const PathId path = tree.path_of_node[profile.stacks[stack].leaf];
    int64_t& sum = weights[{group, path}];
    if (sum == 0) size += prefixes[group].size() + sizes[path];
    sum += weight;
    // Every line repeats its callers, so a small tree can make a vast text.
    if (size > kMaxProfileBytes) {
      return Fail(ErrorKind::kLimit, "the folded text would pass 2 GiB; keep fewer nodes");
    }
  }

  // Paths that differ only in kind or in what was escaped share a line.
  std::map<std::string, int64_t> lines;
  for (const auto& [key, weight] : weights) {
    const auto [group, leaf] = key;
    std::string line = prefixes[group];
    const size_t start = line.size();
    line.resize(start + sizes[leaf], ';');
    for (PathId path = leaf; path != kRootPath; path = tree.paths[path].parent) {
      const std::string& name = names[tree.paths[path].function];
      name.copy(line.data() + start + sizes[tree.paths[path].parent], name.size());
    }
    if (leaf == kRootPath) {
      line += kNoStack;
    } else {
      line.pop_back();
    }
    lines[std::move(line)] += weight;
  }
  std::string text;
  for (; !lines.empty(); lines.erase(lines.begin())) {
    text += fmt::format("{} {}\n", lines.begin()->first, lines.begin()->second);
  }
  return text;
}

}  // namespace sonde
