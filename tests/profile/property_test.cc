// Checks the library against sums taken directly over lists of stacks.
#include <algorithm>

#include "profile/merge.h"
#include "profile/truncate.h"
#include "tests/profile/properties.h"

namespace sonde {
namespace {

// Windows of two agents that were cut, sent and merged, and perhaps cut again.
struct Fleet {
  explicit Fleet(size_t max_functions) {
    ProfileMerger merger;
    for (int windows = Pick(1, 4); windows > 0; --windows) {
      const Stacks window = PickStacks();
      const Labels agent = {{"agent", Pick(0, 1) == 0 ? "x" : "y"}};
      const Profile cut = Truncate(MakeProfile(window), Pick(1, 30), max_functions);
      Must(merger.Add(ThroughBytes(cut), {.labels = agent}));
      for (ExampleStack stack : window) {
        stack.labels.insert(agent.begin(), agent.end());
        stacks.push_back(stack);
      }
    }
    merged = ThroughBytes(std::move(merger).Finish());
    recut = ThroughBytes(Truncate(merged, Pick(1, 40), max_functions));
  }

  Stacks stacks;
  Profile merged;
  Profile recut;
};

TEST_CASE("merging in any order gives the profile of all the stacks") {
  CheckProperty([] {
    std::vector<Stacks> parts = {PickStacks(), PickStacks(), PickStacks()};
    Stacks all;
    for (const Stacks& part : parts) all.insert(all.end(), part.begin(), part.end());
    std::swap(parts[0], parts[Pick(0, 2)]);
    ProfileMerger merger;
    for (const Stacks& part : parts) Must(merger.Add(MakeProfile(part)));
    const Profile merged = std::move(merger).Finish();
    RC_ASSERT(merged.Total() == Sum(all));
    RC_ASSERT(merged.Total(1) == Sum(all, &ExampleStack::samples));
    RC_ASSERT(Actual(TopOf(merged)) == Expected(all));
    RC_ASSERT(Folded(merged, {.by = "tenant"}) == Folded(MakeProfile(all), {.by = "tenant"}));
  });
}

TEST_CASE("a cut conserves weight, never passes the node cap and keeps the heaviest nodes") {
  CheckProperty([] {
    const Stacks stacks = PickStacks();
    const Profile whole = MakeProfile(stacks);
    const size_t cap = Pick(1, 40);
    const Profile cut = Truncate(whole, cap);
    RC_ASSERT(cut.Total() == Sum(stacks));
    RC_ASSERT(cut.Total(1) == Sum(stacks, &ExampleStack::samples));

    const auto before = NodeTotals(whole);
    const auto after = NodeTotals(cut);
    RC_ASSERT(after.size() <= cap);
    RC_ASSERT(after.size() + 1 >= std::min(cap, before.size()));
    RC_ASSERT(CountNodes(cut) == after.size());
    for (const auto& [path, total] : before) {
      if (after.contains(path)) {
        RC_ASSERT(after.at(path) == total && total >= cut.NodeUncertainty());
      } else {
        RC_ASSERT(before.size() > cap && total <= cut.NodeUncertainty());
      }
    }
  });
}

TEST_CASE("a cut does not depend on the order of the samples") {
  CheckProperty([] {
    const Stacks stacks = PickStacks();
    const ViewText view = {.by = "tenant", .max_nodes = std::to_string(Pick(1, 20))};
    RC_ASSERT(Folded(MakeProfile(stacks), view) ==
              Folded(MakeProfile({stacks.rbegin(), stacks.rend()}), view));
  });
}

TEST_CASE("function and label totals stay exact through cuts, encoding and merging") {
  CheckProperty([] {
    const Fleet fleet(kMaxExactFunctions);
    for (const Profile* profile : {&fleet.merged, &fleet.recut}) {
      const Top top = TopOf(*profile, {.by = "tenant"});
      RC_ASSERT(top.exact && top.total == Sum(fleet.stacks));
      RC_ASSERT(Actual(top) == Expected(fleet.stacks));
      RC_ASSERT(Actual(TopOf(*profile, {.value = "samples"})) ==
                Expected(fleet.stacks, &ExampleStack::samples));
      for (const TopGroup& group : top.groups) {
        RC_ASSERT(group.total == Sum(Labelled(fleet.stacks, "tenant", group.labels.at("tenant"))));
      }
    }
    const Top one = TopOf(fleet.merged, {.where = "agent=x"});
    RC_ASSERT(one.exact && Actual(one) == Expected(Labelled(fleet.stacks, "agent", "x")));
    for (const TopGroup& group : TopOf(fleet.merged, {.by = "agent"}).groups) {
      RC_ASSERT(group.exact);
      AssertBounds(group, Labelled(fleet.stacks, "agent", group.labels.at("agent")));
    }
  });
}

TEST_CASE("under any filter and function limit the truth lies within the stated bounds") {
  CheckProperty([] {
    const Fleet fleet(Pick(0, 4));
    const Profile& profile = Pick(0, 1) == 0 ? fleet.merged : fleet.recut;
    AssertBounds(TopOf(profile), fleet.stacks);
    AssertBounds(TopOf(profile, {.where = "tenant=1"}), Labelled(fleet.stacks, "tenant", "1"));

    const std::string site = Pick(0, 1) == 0 ? "a" : "a;b";
    const Stacks under = Only(fleet.stacks, [&](const auto& s) { return IsUnder(s.path, site); });
    const Profile zoomed = Must(ApplyView(profile, {.call_site = Must(ParseCallSite(site))}));
    AssertBounds(TopOf(zoomed), under);
    AssertBounds(TopOf(zoomed, {.where = "tenant="}), Labelled(under, "tenant", ""));
    for (const TopGroup& group : TopOf(zoomed, {.by = "tenant"}).groups) {
      AssertBounds(group, Labelled(under, "tenant", group.labels.at("tenant")));
    }

    auto shown = NodeTotals(profile);
    for (const auto& [path, truth] : NodeTotals(MakeProfile(fleet.stacks))) {
      RC_ASSERT(shown[path] <= truth && truth <= shown[path] + profile.NodeUncertainty());
    }
  });
}

TEST_CASE("encoding round-trips") {
  CheckProperty([] {
    Stacks stacks = PickStacks();
    for (ExampleStack& stack : stacks) stack.labels["bytes"] = *rc::gen::arbitrary<std::string>();
    const Profile profile = Truncate(MakeProfile(stacks), Pick(1, 80));
    const Profile decoded = ThroughBytes(profile);
    const ViewText view = {.by = "tenant,bytes"};
    RC_ASSERT(Folded(decoded, view) == Folded(profile, view));
    RC_ASSERT(TopJson(TopOf(decoded, view)) == TopJson(TopOf(profile, view)));
    RC_ASSERT(Must(EncodeProfile(decoded)) == Must(EncodeProfile(profile)));
  });
}

}  // namespace
}  // namespace sonde
