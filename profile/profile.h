// A call tree with weights per label set. A plain value: threads may share a const one.
//
// ProfileBuilder and DecodeProfile make profiles in which every id is in range, no value is
// negative and each column's sum fits an int64_t. The rest of profile/ relies on that.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "profile/labels.h"
#include "profile/quality.h"

namespace sonde {

// Indices into the tables of one profile.
using FunctionId = uint32_t;
using ModuleId = uint32_t;
using SourceFileId = uint32_t;
using FrameId = uint32_t;
using NodeId = uint32_t;
using LabelSetId = uint32_t;

inline constexpr NodeId kRootNode = 0;
inline constexpr LabelSetId kNoLabels = 0;
inline constexpr size_t kMaxValueTypes = 64;

struct ValueType {
  std::string name;
  std::string unit;
  bool snapshot = false;  // Of a run's windows only the last counts. Otherwise they add up.

  bool operator==(const ValueType&) const = default;
};

// cpu/nanoseconds, which is the default, and samples/count, in that order.
std::vector<ValueType> CpuValueTypes();

// The numbers are stored in files: only append.
enum class FrameKind : uint8_t {
  kUnknown = 0,     // Imported, or of a kind from a later release.
  kIncomplete = 1,  // The marker above a stack that did not reach its entry point.
  kOther = 2,       // The marker for the children that a cut dropped.
  kNative = 3,
  kKernel = 4,
  kGo = 5,
  kInterpreted = 6,
  kJit = 7,
};

std::string_view FrameKindName(FrameKind kind);

// Identified by name and kind alone, so that it merges across builds and hosts.
struct Function {
  std::string name;
  FrameKind kind = FrameKind::kUnknown;
  bool unnamed = false;  // `name` is a stand-in such as libfoo.so+0x1a40.
};

struct Module {
  std::string path;
  std::string build_id;  // In hex.
};

// A function, and the detail beneath it. Zero means unknown.
struct Frame {
  FunctionId function = 0;
  ModuleId module = 0;
  SourceFileId file = 0;
  uint32_t line = 0;
  uint64_t address = 0;  // In the module's ELF address space.
  bool inlined = false;  // Into its caller.
};

// A parent comes before its children.
struct Node {
  NodeId parent = kRootNode;
  FrameId frame = 0;
};

// The samples that share a stack and a label set. Profile::ValuesOf gives their weight.
struct Stack {
  NodeId leaf = kRootNode;
  LabelSetId labels = kNoLabels;
};

// What cuts moved under [other] in some label sets. Added to what the tree still shows, it gives
// each function's weight from before the cut. Weights have one entry for each value type.
struct Dropped {
  std::vector<LabelSetId> label_sets;  // Ascending.
  std::vector<FunctionId> functions;
  std::vector<int64_t> self;       // A row for each of `functions`.
  std::vector<int64_t> total;      // Likewise; only of stacks that no longer show the function.
  std::vector<int64_t> remainder;  // The most that any function lacks even so. Zero when exact.
  std::vector<int64_t> heaviest;   // The most that any node of the tree lacks.

  // The largest entry of `self` and `total` in one value type.
  int64_t LargestRow(size_t value) const;
};

struct Profile {
  std::vector<ValueType> value_types = CpuValueTypes();
  size_t default_value = 0;
  WallTime start{};  // Both are zero when unknown.
  WallTime end{};
  Quality quality;

  // Entry 0 of the first four is the empty one, or the root, which has no frame.
  std::vector<Module> modules = std::vector<Module>(1);
  std::vector<std::string> files = std::vector<std::string>(1);
  std::vector<Labels> label_sets = std::vector<Labels>(1);
  std::vector<Node> nodes = std::vector<Node>(1);
  std::vector<Function> functions;
  std::vector<Frame> frames;
  std::vector<Stack> stacks;
  std::vector<int64_t> values;  // A row for each of `stacks`.
  std::vector<Dropped> dropped;

  std::span<const int64_t> ValuesOf(size_t stack) const {
    return {values.data() + stack * value_types.size(), value_types.size()};
  }

  // Not for the root.
  const Function& FunctionAt(NodeId node) const {
    return functions[frames[nodes[node].frame].function];
  }

  bool IsOther(NodeId node) const {
    return node != kRootNode && FunctionAt(node).kind == FrameKind::kOther;
  }

  // The frames from the root down to `leaf`.
  std::vector<FrameId> PathTo(NodeId leaf) const;

  int64_t Total() const { return Total(default_value); }
  int64_t Total(size_t value) const;

  // The default value's weight under [other].
  int64_t TruncatedWeight() const;

  // A node's true total, in the default value, is at most this much above what the tree shows.
  int64_t NodeUncertainty() const;

  // The column called `name`. The error lists those there are.
  Result<size_t> FindValue(std::string_view name) const;
};

// One or two lines for a person, each ending in a line break, and then one for each note.
std::string QualitySummary(const Profile& profile);

}  // namespace sonde
