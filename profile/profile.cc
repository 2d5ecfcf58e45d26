#include "profile/profile.h"

#include <algorithm>

#include "base/text.h"
#include "profile/saturating.h"
#include "profile/value_text.h"

namespace sonde {

std::vector<ValueType> CpuValueTypes() { return {{"cpu", "nanoseconds"}, {"samples", "count"}}; }

std::string_view FrameKindName(FrameKind kind) {
  switch (kind) {
    case FrameKind::kIncomplete:
      return "incomplete";
    case FrameKind::kOther:
      return "other";
    case FrameKind::kNative:
      return "native";
    case FrameKind::kKernel:
      return "kernel";
    case FrameKind::kGo:
      return "go";
    case FrameKind::kInterpreted:
      return "interpreted";
    case FrameKind::kJit:
      return "jit";
    case FrameKind::kUnknown:
      break;
  }
  return "unknown";
}

int64_t Dropped::LargestRow(size_t value) const {
  int64_t largest = 0;
  for (size_t cell = value; cell < self.size(); cell += remainder.size()) {
    largest = std::max({largest, self[cell], total[cell]});
  }
  return largest;
}

std::vector<FrameId> Profile::PathTo(NodeId leaf) const {
  std::vector<FrameId> path;
  for (; leaf != kRootNode; leaf = nodes[leaf].parent) path.push_back(nodes[leaf].frame);
  std::reverse(path.begin(), path.end());
  return path;
}

int64_t Profile::Total(size_t value) const {
  int64_t total = 0;
  for (size_t stack = 0; stack < stacks.size(); ++stack) total += ValuesOf(stack)[value];
  return total;
}

int64_t Profile::TruncatedWeight() const {
  int64_t weight = 0;
  for (size_t stack = 0; stack < stacks.size(); ++stack) {
    if (IsOther(stacks[stack].leaf)) weight += ValuesOf(stack)[default_value];
  }
  return weight;
}

int64_t Profile::NodeUncertainty() const {
  int64_t bound = 0;
  for (const Dropped& part : dropped) AddSaturating(bound, part.heaviest[default_value]);
  return bound;
}

Result<size_t> Profile::FindValue(std::string_view name) const {
  for (size_t value = 0; value < value_types.size(); ++value) {
    if (value_types[value].name == name) return value;
  }
  return Fail(ErrorKind::kInvalid, "the profile has no value {}; it has {}", Quote(name),
              CommaList(value_types, [](const ValueType& type) { return Quote(type.name); }));
}

}  // namespace sonde
