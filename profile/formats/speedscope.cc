#include "profile/formats/speedscope.h"

#include <algorithm>
#include <map>

#include "profile/encoding.h"
#include "profile/formats/folded.h"
#include "profile/function_tree.h"
#include "profile/groups.h"
#include "profile/value_text.h"

namespace sonde {
namespace {

struct Group {
  std::string name;
  int64_t total = 0;
  std::map<PathId, int64_t> weights;
};

std::string_view UnitOf(const ValueType& type) {
  for (const std::string_view unit :
       {"nanoseconds", "microseconds", "milliseconds", "seconds", "bytes"}) {
    if (type.unit == unit) return unit;
  }
  return "none";
}

// There is always one, since speedscope opens no file without a profile.
std::vector<Group> Weigh(const Profile& profile, const FunctionTree& tree,
                         const std::vector<std::string>& by) {
  const Groups groups(profile, by);
  std::vector<Group> all(groups.values.size());
  for (size_t group = 0; group < all.size(); ++group) {
    for (size_t key = 0; key < by.size(); ++key) {
      all[group].name +=
          fmt::format("{}{}={}", key > 0 ? ", " : "", by[key], groups.values[group][key]);
    }
  }
  for (size_t stack = 0; stack < profile.stacks.size(); ++stack) {
    const int64_t weight = profile.ValuesOf(stack)[profile.default_value];
    if (weight == 0) continue;
    Group& group = all[groups.group_of_label_set[profile.stacks[stack].labels]];
    group.weights[tree.path_of_node[profile.stacks[stack].leaf]] += weight;
    group.total += weight;
  }
  std::erase_if(all, [](const Group& group) { return group.total == 0; });
  std::ranges::sort(all, [](const Group& a, const Group& b) {
    return a.total != b.total ? a.total > b.total : a.name < b.name;
  });
  if (all.empty()) all.emplace_back();
  return all;
}

// Every sample repeats its callers, so a small tree can make a vast text.
Status CheckSize(const FunctionTree& tree, const std::vector<Group>& groups,
                 const std::vector<std::string>& numbers) {
  std::vector<size_t> sizes(tree.paths.size());
  for (PathId path = 1; path < sizes.size(); ++path) {
    sizes[path] = sizes[tree.paths[path].parent] + numbers[tree.paths[path].function].size() + 1;
  }
  size_t size = 0;
  for (const Group& group : groups) {
    for (const auto& [path, weight] : group.weights) size += sizes[path];
  }
  if (size <= kMaxProfileBytes) return {};
  return Fail(ErrorKind::kLimit, "the speedscope file would pass 2 GiB; keep fewer nodes");
}

// A frame for each function, and a last one for samples that have none, which speedscope would
// drop.
std::string Frames(const Profile& profile) {
  std::string json;
  for (const Function& function : profile.functions) {
    const std::string_view suffix = function.kind == FrameKind::kKernel ? kKernelSuffix : "";
    json += fmt::format("{{\"name\":{}}},\n", JsonString(function.name + std::string(suffix)));
  }
  return json + fmt::format("{{\"name\":{}}}", JsonString(kNoStack));
}

void AppendSamples(const FunctionTree& tree, const Group& group,
                   const std::vector<std::string>& numbers, std::string& json) {
  std::vector<FunctionId> stack;
  for (const auto& [leaf, weight] : group.weights) {
    for (PathId path = leaf; path != kRootPath; path = tree.paths[path].parent)
      stack.push_back(tree.paths[path].function);
    if (stack.empty()) stack.push_back(numbers.size() - 1);
    json += json.back() == '[' ? "[" : ",\n[";
    for (; !stack.empty(); stack.pop_back()) {
      json += numbers[stack.back()];
      json += stack.size() > 1 ? ',' : ']';
    }
  }
}

}  // namespace

Result<std::string> WriteSpeedscope(const Profile& profile, const std::vector<std::string>& by) {
  const FunctionTree tree(profile);
  const std::vector<Group> groups = Weigh(profile, tree, by);
  std::vector<std::string> numbers(profile.functions.size() + 1);
  for (size_t frame = 0; frame < numbers.size(); ++frame) numbers[frame] = std::to_string(frame);
  SONDE_TRY(CheckSize(tree, groups, numbers));

  const ValueType& type = profile.value_types[profile.default_value];
  std::string json =
      R"({"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"sonde","activeProfileIndex":0,"shared":{"frames":[)";
  json += Frames(profile) + "]},\n\"profiles\":[";
  for (const Group& group : groups) {
    if (&group != groups.data()) json += ",\n";
    json += fmt::format(
        R"({{"type":"sampled","name":{},"unit":"{}","startValue":0,"endValue":{},"samples":[)",
        JsonString(group.name.empty() ? type.name : group.name), UnitOf(type), group.total);
    AppendSamples(tree, group, numbers, json);
    json += "],\n\"weights\":[";
    json +=
        CommaList(group.weights, [](const auto& entry) { return std::to_string(entry.second); });
    json += "]}";
  }
  json += "]}\n";
  return json;
}

}  // namespace sonde
