// Merges of cut profiles whose columns come in any order, against the stacks that they came from.
#include <algorithm>
#include <array>

#include "profile/bounds.h"
#include "profile/builder.h"
#include "profile/merge.h"
#include "profile/truncate.h"
#include "tests/profile/properties.h"

namespace sonde {
namespace {

// With the columns `samples` and `cpu`, of which either is the default and so decides a cut.
Profile SwappedProfile(const Stacks& stacks) {
  ProfileBuilder builder({{"samples", "count"}, {"cpu", "nanoseconds"}});
  const Profile plain = MakeProfile(stacks);
  for (size_t i = 0; i < plain.stacks.size(); ++i) {
    std::vector<FrameId> frames;
    for (const FrameId id : plain.PathTo(plain.stacks[i].leaf)) {
      const Frame& frame = plain.frames[id];
      frames.push_back(builder.InternFrame(
          {.name = plain.functions[frame.function].name, .address = frame.address}));
    }
    builder.AddStack(frames, builder.InternLabels(plain.label_sets[plain.stacks[i].labels]),
                     std::array{plain.ValuesOf(i)[1], plain.ValuesOf(i)[0]});
  }
  Profile profile = std::move(builder).Finish();
  profile.default_value = Pick(0, 1);
  return profile;
}

struct Parts {
  Parts() {
    const size_t max_functions = Pick(0, 1) == 0 ? kMaxExactFunctions : Pick(0, 3);
    for (int parts = Pick(2, 4); parts > 0; --parts) {
      const Stacks part = PickStacks();
      const Profile whole = Pick(0, 1) == 0 ? MakeProfile(part) : SwappedProfile(part);
      cuts.push_back(ThroughBytes(Truncate(whole, Pick(1, 30), max_functions)));
      stacks.insert(stacks.end(), part.begin(), part.end());
    }
  }

  Stacks stacks;
  std::vector<Profile> cuts;
};

Profile Merged(std::span<const Profile> parts) {
  ProfileMerger merger;
  for (const Profile& part : parts) Must(merger.Add(part));
  return std::move(merger).Finish();
}

// The trees, the tables and their bounds, in each value.
std::string Described(const Profile& profile) {
  std::string text;
  for (const char* value : {"cpu", "samples"}) {
    text += Folded(profile, {.by = "tenant", .value = value});
    text += TopJson(TopOf(profile, {.by = "tenant", .value = value}));
    text += TopJson(TopOf(profile, {.where = "tenant=1", .value = value}));
    text += Folded(profile, {.max_nodes = "7", .value = value});
    text += std::to_string(Must(ApplyView(profile, {.value = value})).NodeUncertainty());
  }
  return text;
}

TEST_CASE(
    "the order and grouping of merging do not matter, whatever the cuts, labels and columns") {
  CheckProperty([] {
    std::vector<Profile> cuts = Parts().cuts;
    const std::string expected = Described(Merged(cuts));
    for (int last = static_cast<int>(cuts.size()) - 1; last > 0; --last) {
      std::swap(cuts[last], cuts[Pick(0, last)]);
    }
    RC_ASSERT(Described(Merged(cuts)) == expected);
    const std::span<const Profile> all = cuts;
    const size_t split = Pick(1, static_cast<int>(cuts.size()) - 1);
    RC_ASSERT(Described(Merged(std::array{ThroughBytes(Merged(all.first(split))),
                                          Merged(all.subspan(split))})) == expected);
  });
}

TEST_CASE("a merged node's true weight lies within its bounds, whichever value each cut went by") {
  CheckProperty([] {
    const Parts parts;
    const bool by_samples = Pick(0, 1) == 0;
    const std::string value = by_samples ? "samples" : "cpu";
    Stacks truth = parts.stacks;
    for (ExampleStack& stack : truth) stack.cpu = by_samples ? stack.samples : stack.cpu;
    const Profile merged = Must(ApplyView(Merged(parts.cuts), {.value = value}));
    RC_ASSERT(merged.Total() == Sum(truth));
    AssertBounds(TopOf(merged), truth);

    auto shown = NodeTotals(merged);
    auto weights = NodeTotals(MakeProfile(truth));
    for (const auto& [path, weight] : weights) {
      RC_ASSERT(shown[path] <= weight && weight <= shown[path] + merged.NodeUncertainty());
    }

    // The tighter bound that each node of a served tree has.
    NodeBounds bounds;
    for (const Profile& cut : parts.cuts) {
      bounds.Add(cut, std::array{Cut{{}, cut}}, Must(cut.FindValue(value)));
    }
    const FunctionTree tree(merged);
    const std::vector<int64_t> slack = std::move(bounds).Slack(merged, tree, {});
    std::vector<std::string> names(tree.paths.size());
    for (PathId id = kRootPath + 1; id < names.size(); ++id) {
      const auto& path = tree.paths[id];
      if (path.is_other) continue;
      if (path.parent != kRootPath) names[id] = names[path.parent] + ";";
      names[id] += merged.functions[path.function].name;
      RC_ASSERT(weights.at(names[id]) <= shown.at(names[id]) + slack[id]);
    }
  });
}

}  // namespace
}  // namespace sonde
