#include "profile/tree_json.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "profile/groups.h"
#include "profile/saturating.h"
#include "profile/value_text.h"

namespace sonde {
namespace {

constexpr size_t kMaxNodes = 2'000'000;
constexpr int64_t kNone = -1;

class TreeWriter {
 public:
  TreeWriter(const Profile& profile, const FunctionTree& tree, std::span<const int64_t> slack)
      : profile_(profile),
        tree_(tree),
        slack_(slack),
        node_of_path_(tree.paths.size(), kNone),
        row_of_function_(profile.functions.size(), kNone),
        frame_of_function_(profile.functions.size()) {
    // A function is shown at the lowest line that is known of it.
    const auto rank = [](const Frame& frame) { return std::pair(frame.line == 0, frame.line); };
    for (const Frame& frame : profile.frames) {
      const Frame*& best = frame_of_function_[frame.function];
      if (best == nullptr || rank(frame) < rank(*best)) best = &frame;
    }
    AddNode(kNone, kNone, slack[kRootPath]);
  }

  size_t size() const { return parents_.size(); }

  int64_t LabelNode(int64_t parent, const std::string& text) {
    const auto [node, is_new] = label_nodes_.try_emplace({parent, text}, size());
    if (is_new) AddNode(parent, AddRow(text, "label", Frame()), slack_[kRootPath]);
    return node->second;
  }

  void AddStacks(int64_t root, const std::vector<size_t>& stacks) {
    std::vector<PathId> paths;
    node_of_path_[kRootPath] = root;
    for (const size_t stack : stacks) {
      for (PathId up = PathOf(stack); node_of_path_[up] == kNone; up = tree_.paths[up].parent) {
        node_of_path_[up] = root;
        paths.push_back(up);
      }
    }
    std::ranges::sort(paths);
    for (const PathId path : paths) {
      node_of_path_[path] = static_cast<int64_t>(size());
      AddNode(node_of_path_[tree_.paths[path].parent], RowOf(tree_.paths[path].function),
              slack_[path]);
    }
    for (const size_t stack : stacks) {
      selves_[node_of_path_[PathOf(stack)]] += profile_.ValuesOf(stack)[profile_.default_value];
    }
    for (const PathId path : paths) node_of_path_[path] = kNone;
  }

  std::string Finish() && {
    std::vector<int64_t> totals = selves_;
    for (size_t node = size() - 1; node > 0; --node) totals[parents_[node]] += totals[node];
    const bool exact = std::ranges::max(uppers_) == 0;
    for (size_t node = 0; node < size(); ++node) AddSaturating(uppers_[node], totals[node]);
    const ValueType& type = profile_.value_types[profile_.default_value];
    return fmt::format(
        R"({{"version":1,"value":{},"unit":{},"total":{},"exact":{},"quality":{},)"
        R"("functions":{{"name":[{}],"kind":[{}],"module":[{}],"file":[{}],"line":[{}]}},)"
        R"("modules":[{}],"files":[{}],)"
        R"("nodes":{{"parent":[{}],"function":[{}],"self":[{}],"total":[{}],"upper":[{}]}}}})"
        "\n",
        JsonString(type.name), JsonString(type.unit), totals[0], exact,
        QualityJson(profile_.quality), fmt::join(names_, ","), fmt::join(kinds_, ","),
        fmt::join(modules_, ","), fmt::join(files_, ","), fmt::join(lines_, ","),
        CommaList(profile_.modules, [](const Module& module) { return JsonString(module.path); }),
        CommaList(profile_.files, JsonString), fmt::join(parents_, ","), fmt::join(functions_, ","),
        fmt::join(selves_, ","), fmt::join(totals, ","), fmt::join(uppers_, ","));
  }

 private:
  PathId PathOf(size_t stack) const { return tree_.path_of_node[profile_.stacks[stack].leaf]; }

  void AddNode(int64_t parent, int64_t function, int64_t slack) {
    parents_.push_back(parent);
    functions_.push_back(function);
    selves_.push_back(0);
    uppers_.push_back(slack);
  }

  int64_t AddRow(std::string_view name, std::string_view kind, const Frame& frame) {
    names_.push_back(JsonString(name));
    kinds_.push_back(JsonString(kind));
    modules_.push_back(frame.module);
    files_.push_back(frame.file);
    lines_.push_back(frame.line);
    return std::ssize(names_) - 1;
  }

  int64_t RowOf(FunctionId id) {
    int64_t& row = row_of_function_[id];
    const Function& function = profile_.functions[id];
    if (row == kNone) {
      row = AddRow(function.name, FrameKindName(function.kind), *frame_of_function_[id]);
    }
    return row;
  }

  const Profile& profile_;
  const FunctionTree& tree_;
  std::span<const int64_t> slack_;
  std::vector<int64_t> node_of_path_;  // In the group that is being added.
  std::vector<int64_t> row_of_function_;
  std::vector<const Frame*> frame_of_function_;
  std::map<std::pair<int64_t, std::string>, int64_t> label_nodes_;
  std::vector<std::string> names_, kinds_;
  std::vector<uint32_t> modules_, files_, lines_;
  std::vector<int64_t> parents_, functions_, selves_, uppers_;
};

}  // namespace

Result<std::string> TreeJson(const Profile& profile, const FunctionTree& tree,
                             std::span<const int64_t> slack, const std::vector<std::string>& by) {
  const Groups groups(profile, by);
  std::vector<std::vector<size_t>> stacks(groups.values.size());
  for (size_t stack = 0; stack < profile.stacks.size(); ++stack) {
    stacks[groups.group_of_label_set[profile.stacks[stack].labels]].push_back(stack);
  }
  std::map<std::vector<std::string_view>, size_t> in_order;
  for (size_t group = 0; group < stacks.size(); ++group) {
    if (!stacks[group].empty()) in_order.emplace(groups.values[group], group);
  }
  TreeWriter writer(profile, tree, slack);
  for (const auto& [values, group] : in_order) {
    int64_t root = 0;
    for (size_t key = 0; key < by.size(); ++key) {
      root = writer.LabelNode(root, fmt::format("{}={}", by[key], values[key]));
    }
    writer.AddStacks(root, stacks[group]);
    if (writer.size() > kMaxNodes) {
      return Fail(ErrorKind::kLimit,
                  "the tree has more than {} nodes; lower max_nodes, or group by fewer keys",
                  kMaxNodes);
    }
  }
  return std::move(writer).Finish();
}

}  // namespace sonde
