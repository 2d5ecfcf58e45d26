// Refinements and bounds, against the stacks from which the cuts were made.
#include "profile/graft.h"

#include <algorithm>

#include "profile/bounds.h"
#include "profile/filter.h"
#include "profile/merge.h"
#include "profile/tree_json.h"
#include "profile/truncate.h"
#include "tests/profile/properties.h"

namespace sonde {
namespace {

Cut CutOf(const Stacks& stacks, const std::string& path, size_t nodes,
          size_t max_functions = kMaxExactFunctions) {
  const CallSite call_site = path.empty() ? CallSite() : Must(ParseCallSite(path));
  return {call_site,
          ThroughBytes(Truncate(Filter(MakeProfile(stacks), {}, call_site), nodes, max_functions))};
}

// Short and of few names, so that call sites nest, overlap and repeat.
std::string PickPath() {
  std::string path(1, static_cast<char>('a' + Pick(0, 1)));
  for (int depth = Pick(0, 2); depth > 0; --depth) path += fmt::format(";{:c}", 'a' + Pick(0, 2));
  return path;
}

Stacks Under(const Stacks& stacks, const std::string& path) {
  return Only(stacks, [&](const auto& stack) { return path.empty() || IsUnder(stack.path, path); });
}

struct Window {
  explicit Window(size_t max_functions = kMaxExactFunctions) {
    for (const ExampleStack& stack : PickStacks()) stacks.push_back(stack);
    cuts.push_back(CutOf(stacks, "", Pick(1, 20), max_functions));
    for (int refinements = Pick(0, 4); refinements > 0; --refinements) {
      paths.push_back(PickPath());
      cuts.push_back(CutOf(stacks, paths.back(), Pick(4, 12), max_functions));
    }
  }

  Stacks stacks = PickStacks();
  std::vector<Cut> cuts;
  std::vector<std::string> paths;  // Of the refinements.
};

using Range = std::pair<int64_t, int64_t>;

// The lower and upper bound of each path but the [other]s, in the merge of the windows' cuts.
std::map<std::string, Range> BoundsOf(const std::vector<std::vector<Cut>>& windows,
                                      const ViewText& text = {}) {
  const View view = Must(View::Parse(text));
  ProfileMerger merger;
  NodeBounds bounds;
  for (const std::vector<Cut>& cuts : windows) {
    const Profile window = Filter(Must(Graft(cuts, view.call_site)), view.where, {});
    Must(merger.Add(window));
    bounds.Add(window, cuts, view.value.empty() ? 0 : Must(window.FindValue(view.value)));
  }
  const Profile shown = Must(ApplyView(std::move(merger).Finish(), view));
  const FunctionTree tree(shown);
  const PathWeights weights = WeighPaths(shown, tree);
  const std::vector<int64_t> slack = std::move(bounds).Slack(shown, tree, view.call_site);
  std::vector<std::string> names(tree.paths.size());
  std::map<std::string, Range> ranges;
  for (PathId path = 0; path < names.size(); ++path) {
    const auto& [parent, function, is_other, recursive] = tree.paths[path];
    if (is_other) continue;
    if (path != kRootPath) {
      names[path] =
          names[parent] + (parent == kRootPath ? "" : ";") + shown.functions[function].name;
    }
    const int64_t total = weights.total[path * weights.width + shown.default_value];
    ranges[names[path]] = {total, total + slack[path]};
  }
  return ranges;
}

TEST_CASE("refinements change no total, and keep the function table exact") {
  CheckProperty([] {
    const Window window;
    for (size_t i = 1; i < window.cuts.size(); ++i) {
      Must(CheckRefinement(window.cuts[0].profile, window.cuts[i]));
    }
    const Profile grafted = ThroughBytes(Must(Graft(window.cuts)));
    for (const auto value : {&ExampleStack::cpu, &ExampleStack::samples}) {
      const Top top = TopOf(
          grafted, {.by = "tenant", .value = value == &ExampleStack::cpu ? "cpu" : "samples"});
      RC_ASSERT(top.exact && top.total == Sum(window.stacks, value));
      RC_ASSERT(Actual(top) == Expected(window.stacks, value));
      for (const TopGroup& group : top.groups) {
        RC_ASSERT(group.total ==
                  Sum(Labelled(window.stacks, "tenant", group.labels.at("tenant")), value));
      }
    }
  });
}

TEST_CASE("refinements only add detail, in whatever order and however often they come") {
  CheckProperty([] {
    Window window;
    const Profile grafted = Must(Graft(window.cuts));
    auto shown = NodeTotals(grafted);
    for (const Cut& cut : window.cuts) {
      for (const auto& [path, total] : NodeTotals(cut.profile)) {
        if (!path.ends_with("[other]")) RC_ASSERT(shown[path] >= total);
      }
    }
    for (const auto& [path, total] : shown) {
      if (!path.ends_with("[other]")) RC_ASSERT(total <= Sum(Under(window.stacks, path)));
    }
    std::reverse(window.cuts.begin() + 1, window.cuts.end());
    window.cuts.push_back(Cut(window.cuts.back()));
    RC_ASSERT(Folded(Must(Graft(window.cuts)), {.by = "tenant"}) ==
              Folded(grafted, {.by = "tenant"}));
  });
}

TEST_CASE("a refinement with room enough gives its subtree as it was recorded") {
  CheckProperty([] {
    Window window;
    const ViewText view = {.by = "tenant", .call_site = PickPath()};
    window.cuts.push_back(CutOf(window.stacks, *view.call_site, 1000));
    RC_ASSERT(Folded(Must(Graft(window.cuts)), view) == Folded(MakeProfile(window.stacks), view));
  });
}

TEST_CASE("the function table of a refined call site is exact, and any other is within bounds") {
  CheckProperty([] {
    const bool limited = Pick(0, 1) == 1;
    const Window window(limited ? Pick(0, 3) : kMaxExactFunctions);
    const std::string path = PickPath();
    const Profile grafted = Must(Graft(window.cuts, Must(ParseCallSite(path))));
    const Top top = TopOf(grafted, {.call_site = path});
    AssertBounds(top, Under(window.stacks, path));
    if (!limited && std::ranges::count(window.paths, path) > 0) RC_ASSERT(top.exact);
    AssertBounds(TopOf(Must(Graft(window.cuts)), {.where = "tenant=1"}),
                 Labelled(window.stacks, "tenant", "1"));
  });
}

TEST_CASE("a merged node's true weight lies within its bounds, which refining only tightens") {
  CheckProperty([] {
    std::vector<std::vector<Cut>> refined;
    std::vector<std::vector<Cut>> plain;
    Stacks stacks;
    for (int windows = Pick(1, 4); windows > 0; --windows) {
      const Window window;
      refined.push_back(window.cuts);
      plain.push_back({window.cuts[0]});
      stacks.insert(stacks.end(), window.stacks.begin(), window.stacks.end());
    }
    ViewText view;
    if (Pick(0, 2) == 0) stacks = Under(stacks, view.call_site.emplace(PickPath()));
    if (Pick(0, 2) == 0) view.where = "tenant=1";
    if (view.where) stacks = Labelled(stacks, "tenant", "1");
    if (Pick(0, 2) == 0) view.value = "samples";
    if (Pick(0, 2) == 0) view.max_nodes = "9";
    const auto before = BoundsOf(plain, view);
    const auto after = BoundsOf(refined, view);
    for (const auto* ranges : {&before, &after}) {
      for (const auto& [path, range] : *ranges) {
        const int64_t truth =
            Sum(Under(stacks, path), view.value ? &ExampleStack::samples : &ExampleStack::cpu);
        RC_ASSERT(range.first <= truth && truth <= range.second);
      }
    }
    for (const auto& [path, range] : before) {
      if (!after.contains(path)) continue;
      RC_ASSERT(after.at(path).first >= range.first && after.at(path).second <= range.second);
    }
  });
}

TEST_CASE("a window widens only the bounds of what its [other] could hide") {
  const Stacks first = {{"m;x;p", 50}, {"m;y", 40}, {"n;z", 30}};
  // Cut to m, m;big, m;[other] of 9, n and n;q. The heaviest dropped node has 4.
  const Stacks second = {{"m;big", 90}, {"m;y", 4}, {"m;u", 3}, {"m;v", 2}, {"n;q", 80}};
  std::vector<std::vector<Cut>> windows = {{CutOf(first, "", 99)}, {CutOf(second, "", 5)}};
  auto ranges = BoundsOf(windows);
  CHECK(ranges["m"] == Range(189, 189));
  CHECK(ranges["m;x;p"] == Range(50, 54));
  CHECK(ranges["m;y"] == Range(40, 44));
  CHECK(ranges["n;z"] == Range(30, 30));
  CHECK(BoundsOf(windows, {.call_site = "m;u"})[""] == Range(0, 4));

  windows[1].push_back(CutOf(second, "m;x", 99));
  windows[1].push_back(CutOf(second, "m;y", 99));
  ranges = BoundsOf(windows);
  CHECK(ranges["m;x;p"] == Range(50, 50));
  CHECK(ranges["m;y"] == Range(44, 44));
}

TEST_CASE("a refinement that cannot come from its window is refused") {
  const Stacks stacks = {{"m;big", 90}, {"m;y;z", 4}, {"m;u", 3}, {"n", 70}};
  const Profile first = CutOf(stacks, "", 4).profile;
  const auto check = [&](const std::string& path, const Profile& profile) {
    const Status checked = CheckRefinement(first, {Must(ParseCallSite(path)), profile});
    return checked ? "accepted" : checked.error().message;
  };
  CHECK(check("m;y", MakeProfile({{"m;y;z", 4}})) == "accepted");
  CHECK_THAT(check("m;y", MakeProfile({{"m;y;z", 8}})), Has("contradict"));
  CHECK_THAT(check("m;y", MakeProfile({{"m;y;z", 5}})), Has("more weight"));
  CHECK_THAT(check("m;y", MakeProfile({{"m;y;z", 4, {{"tenant", "1"}}}})), Has("contradict"));
  CHECK_THAT(check("m;y", MakeProfile({{"m;u", 3}})), Has("outside"));
  CHECK_THAT(check("m", MakeProfile({{"m;y;z", 4}})), Has("contradict"));
  Profile other_unit;
  other_unit.value_types.pop_back();
  CHECK_THAT(check("m;y", other_unit), Has("other values"));
}

TEST_CASE("the tree's JSON has a column for each property, and a level for each label") {
  const Profile profile =
      MakeProfile({{"m;\"f\"", 5, {{"tenant", "a"}}}, {"m", 2, {{"tenant", "a"}}}, {"m", 1}});
  const FunctionTree tree(profile);
  const std::vector<int64_t> slack = {0, 0, 3};
  CHECK_THAT(Must(TreeJson(profile, tree, slack, {})),
             Has(R"("unit":"nanoseconds","total":8,"exact":false)") &&
                 Has(R"("name":["m","\"f\""],"kind":["native","native"])") &&
                 Has(R"("nodes":{"parent":[-1,0,1],"function":[-1,0,1],"self":[0,3,5],)"
                     R"("total":[8,8,5],"upper":[8,8,8]}})"));
  CHECK_THAT(Must(TreeJson(profile, tree, slack, {"tenant"})),
             Has(R"("name":["tenant=","m","tenant=a","\"f\""])") &&
                 Has(R"("parent":[-1,0,1,0,3,4],"function":[-1,0,1,2,1,3],"self":[0,0,1,0,2,5])"));
}

}  // namespace
}  // namespace sonde
