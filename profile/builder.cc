#include "profile/builder.h"

#include <algorithm>
#include <tuple>

#include "profile/copier.h"
#include "profile/id_index.h"
#include "profile/label_table.h"

namespace sonde {
namespace {

auto Fields(const Frame& frame) {
  return std::tie(frame.function, frame.module, frame.file, frame.line, frame.address,
                  frame.inlined);
}

}  // namespace

struct ProfileBuilder::State {
  explicit State(size_t max_label_sets) : labels(max_label_sets) {}

  FunctionId InternFunction(std::string_view name, FrameKind kind, bool unnamed) {
    std::vector<Function>& all = profile.functions;
    const FunctionId id =
        functions.FindOrAdd(HashOf(name, static_cast<uint64_t>(kind)), all.size(),
                            [&](uint32_t i) { return all[i].kind == kind && all[i].name == name; });
    if (id == all.size()) {
      all.push_back({std::string(name), kind});
      text_bytes += name.size();
    }
    all[id].unnamed |= unnamed;
    return id;
  }

  ModuleId InternModule(std::string_view path, std::string_view build_id) {
    if (path.empty() && build_id.empty()) return 0;
    std::vector<Module>& all = profile.modules;
    const ModuleId id = modules.FindOrAdd(HashOf(path, build_id), all.size(), [&](uint32_t i) {
      return all[i].path == path && all[i].build_id == build_id;
    });
    if (id == all.size()) {
      all.push_back({std::string(path), std::string(build_id)});
      text_bytes += sizeof(Module) + path.size() + build_id.size();
    }
    return id;
  }

  SourceFileId InternFile(std::string_view path) {
    if (path.empty()) return 0;
    std::vector<std::string>& all = profile.files;
    const SourceFileId id =
        files.FindOrAdd(HashOf(path), all.size(), [&](uint32_t i) { return all[i] == path; });
    if (id == all.size()) {
      all.emplace_back(path);
      text_bytes += sizeof(std::string) + path.size();
    }
    return id;
  }

  Profile profile;
  LabelTable labels;
  IdIndex functions;
  IdIndex modules;
  IdIndex files;
  IdIndex frames;
  IdIndex nodes;
  IdIndex stacks;
  size_t text_bytes = 0;  // Of names, paths and labels.
  LabelSetId last_label_set = kNoLabels;
};

ProfileBuilder::ProfileBuilder(std::vector<ValueType> value_types, size_t max_label_sets)
    : state_(std::make_unique<State>(max_label_sets)) {
  state_->profile.value_types = std::move(value_types);
}

ProfileBuilder::ProfileBuilder(ProfileBuilder&&) noexcept = default;
ProfileBuilder& ProfileBuilder::operator=(ProfileBuilder&&) noexcept = default;
ProfileBuilder::~ProfileBuilder() = default;

FrameId ProfileBuilder::InternFrame(const FrameDescription& frame) {
  return InternFrameOf({state_->InternFunction(frame.name, frame.kind, frame.unnamed),
                        InternModule(frame.module, frame.build_id), InternFile(frame.file),
                        frame.line, frame.address, frame.inlined});
}

FrameId ProfileBuilder::InternFrameOf(const Frame& frame) {
  std::vector<Frame>& all = state_->profile.frames;
  const FrameId id = state_->frames.FindOrAdd(
      HashOf(frame.function, frame.module, frame.file, frame.line, frame.address), all.size(),
      [&](uint32_t i) { return Fields(all[i]) == Fields(frame); });
  if (id == all.size()) all.push_back(frame);
  return id;
}

FrameId ProfileBuilder::IncompleteFrame() {
  return InternFrame({.name = "[incomplete]", .kind = FrameKind::kIncomplete});
}

FrameId ProfileBuilder::OtherFrame() {
  return InternFrame({.name = "[other]", .kind = FrameKind::kOther});
}

FunctionId ProfileBuilder::InternFunction(const Function& function) {
  return state_->InternFunction(function.name, function.kind, function.unnamed);
}

ModuleId ProfileBuilder::InternModule(std::string_view path, std::string_view build_id) {
  return state_->InternModule(path, build_id);
}

SourceFileId ProfileBuilder::InternFile(std::string_view path) { return state_->InternFile(path); }

LabelSetId ProfileBuilder::InternLabels(const Labels& labels) {
  constexpr size_t kBytesPerLabel = 112;  // A node of the map.
  const LabelSetId id = state_->labels.Intern(labels);
  if (id <= state_->last_label_set) return id;
  state_->last_label_set = id;
  for (const auto& [key, value] : labels) {
    state_->text_bytes += kBytesPerLabel + key.size() + value.size();
  }
  return id;
}

void ProfileBuilder::AddStack(std::span<const FrameId> root_first, LabelSetId labels,
                              std::span<const int64_t> values) {
  NodeId node = kRootNode;
  for (const FrameId frame : root_first) node = Child(node, frame);
  AddWeight(node, labels, values);
}

NodeId ProfileBuilder::Child(NodeId parent, FrameId frame) {
  std::vector<Node>& all = state_->profile.nodes;
  const NodeId id = state_->nodes.FindOrAdd(HashOf(parent, frame), all.size(), [&](uint32_t i) {
    return all[i].parent == parent && all[i].frame == frame;
  });
  if (id == all.size()) all.push_back({parent, frame});
  return id;
}

void ProfileBuilder::AddWeight(NodeId leaf, LabelSetId labels, std::span<const int64_t> values) {
  Profile& profile = state_->profile;
  std::vector<Stack>& all = profile.stacks;
  const size_t width = profile.value_types.size();
  const size_t id = state_->stacks.FindOrAdd(HashOf(leaf, labels), all.size(), [&](uint32_t i) {
    return all[i].leaf == leaf && all[i].labels == labels;
  });
  if (id == all.size()) {
    all.push_back({leaf, labels});
    profile.values.resize(all.size() * width);
  }
  for (size_t i = 0; i < std::min(width, values.size()); ++i) {
    profile.values[id * width + i] += values[i];
  }
}

void ProfileBuilder::AddValueType(ValueType type) {
  Profile& profile = state_->profile;
  std::vector<int64_t> wider;
  for (size_t stack = 0; stack < profile.stacks.size(); ++stack) {
    const std::span<const int64_t> row = profile.ValuesOf(stack);
    wider.insert(wider.end(), row.begin(), row.end());
    wider.push_back(0);
  }
  profile.values = std::move(wider);
  profile.value_types.push_back(std::move(type));
}

Quality& ProfileBuilder::quality() { return state_->profile.quality; }

size_t ProfileBuilder::Bytes() const {
  constexpr size_t kIndexed = 24;  // An entry's share of an IdIndex.
  const Profile& profile = state_->profile;
  return state_->text_bytes + profile.functions.size() * (sizeof(Function) + kIndexed) +
         profile.frames.size() * (sizeof(Frame) + kIndexed) +
         profile.nodes.size() * (sizeof(Node) + kIndexed) +
         profile.stacks.size() * (sizeof(Stack) + kIndexed) +
         profile.values.size() * sizeof(int64_t);
}

Profile ProfileBuilder::Finish() && {
  const std::unique_ptr<State> state = std::move(state_);
  Profile& profile = state->profile;
  const std::set<std::string> folded = state->labels.notes();
  profile.label_sets = std::move(state->labels).Take();
  profile.quality.truncated = profile.TruncatedWeight();
  if (folded.empty()) return std::move(profile);
  profile.quality.notes.insert(folded.begin(), folded.end());
  return Compact(profile);
}

}  // namespace sonde
