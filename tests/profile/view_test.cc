// Regexes, inverting and callers, against the stacks from which the profiles were made.
#include <algorithm>

#include "profile/bounded_tree.h"
#include "profile/filter.h"
#include "profile/merge.h"
#include "profile/short_name.h"
#include "profile/truncate.h"
#include "tests/profile/properties.h"

namespace sonde {
namespace {

ViewText PickView() {
  const auto letters = []() -> std::optional<std::string> {
    if (Pick(0, 1) == 0) return std::nullopt;
    return fmt::format("{:c}|{:c}", 'a' + Pick(0, 4), 'c' + Pick(0, 5));
  };
  ViewText view{.focus = letters(), .ignore = letters(), .hide = letters()};
  if (Pick(0, 3) == 0) view.call_site = "a";
  if (Pick(0, 3) == 0) view.where = "tenant!=1";
  return view;
}

// Each function is one letter.
Stacks Viewed(const Stacks& stacks, const ViewText& view) {
  Stacks left;
  for (ExampleStack stack : stacks) {
    if (view.where && LabelValue(stack.labels, "tenant") == "1") continue;
    if (view.call_site && !IsUnder(stack.path, *view.call_site)) continue;
    if (view.focus && stack.path.find_first_of(*view.focus) == std::string::npos) continue;
    if (view.ignore && stack.path.find_first_of(*view.ignore) != std::string::npos) continue;
    std::string path;
    for (const char name : stack.path) {
      if (name == ';' || view.hide.value_or("").find(name) != std::string::npos) continue;
      path.append(path.empty() ? "" : ";").push_back(name);
    }
    if (view.invert) std::ranges::reverse(path);
    stack.path = path;
    left.push_back(stack);
  }
  return left;
}

struct CutWindows {
  explicit CutWindows(const ViewText& text) : view(Must(View::Parse(text))) {
    ProfileMerger merger;
    for (int windows = Pick(1, 3); windows > 0; --windows) {
      const Stacks own = PickStacks();
      stacks.insert(stacks.end(), own.begin(), own.end());
      const Cut cut{{}, Truncate(MakeProfile(own), Pick(1, 40), Pick(0, 12))};
      const Profile window = Filter(cut.profile, view.where, {});
      bounds.Add(window, {&cut, 1}, 0);
      Must(merger.Add(Filter(window, {}, view.call_site)));
    }
    sum = std::move(merger).Finish();
  }

  View view;
  Stacks stacks;
  NodeBounds bounds;
  Profile sum;
};

TEST_CASE("a view of a whole profile is that of each of its stacks") {
  CheckProperty([] {
    const Stacks stacks = PickStacks();
    ViewText view = PickView();
    const Top top = TopOf(MakeProfile(stacks), view);
    RC_ASSERT(top.exact && Actual(top) == Expected(Viewed(stacks, view)));
    view.invert = Pick(0, 1) == 1;
    RC_ASSERT(Folded(MakeProfile(stacks), view) == Folded(MakeProfile(Viewed(stacks, view))));
    RC_ASSERT(Actual(TopOf(MakeProfile(stacks), view)) == Actual(top));
  });
}

TEST_CASE("under regexes the tables of cut trees hold the truth within their bounds") {
  CheckProperty([] {
    ViewText view = PickView();
    view.by = "tenant";
    const CutWindows windows(view);
    const Stacks truth = Viewed(windows.stacks, view);
    const Top top = Must(ComputeTop(windows.sum, windows.view.Rest()));
    AssertBounds(top, truth);
    RC_ASSERT(top.total <= Sum(truth) && Sum(truth) <= top.total + top.uncertainty);
    for (const TopGroup& group : top.groups) {
      AssertBounds(group, Labelled(truth, "tenant", group.labels.at("tenant")));
    }
    view.invert = true;
    const Profile saved = ThroughBytes(Must(ApplyView(windows.sum, Must(View::Parse(view)))));
    AssertBounds(TopOf(saved), Viewed(windows.stacks, view));
  });
}

TEST_CASE("a node's true weight lies within its bounds under every view") {
  for (const bool invert : {false, true}) {
    CheckProperty([invert] {
      ViewText view = PickView();
      view.invert = invert;
      if (Pick(0, 2) == 0) view.max_nodes = "9";
      CutWindows windows(view);
      const Stacks truth = Viewed(windows.stacks, view);
      const BoundedTree bounded =
          Must(BoundTree(windows.sum, std::move(windows.bounds), windows.view));
      const PathWeights weights = WeighPaths(bounded.shown, bounded.tree);
      std::vector<std::string> names(bounded.slack.size());
      for (PathId path = 0; path < names.size(); ++path) {
        const FunctionTree::Path& link = bounded.tree.paths[path];
        if (link.is_other) continue;
        if (path != kRootPath) {
          names[path] = names[link.parent] + bounded.shown.functions[link.function].name + ";";
        }
        const int64_t weight = Sum(
            Only(truth, [&](auto& stack) { return (stack.path + ";").starts_with(names[path]); }));
        const int64_t total = weights.total[path * weights.width];
        RC_ASSERT(total <= weight && weight <= total + bounded.slack[path]);
      }
    });
  }
}

TEST_CASE("callers and callees count a stack once, and say what a cut may hide") {
  CheckProperty([] {
    ViewText view = PickView();
    const CutWindows windows(view);
    const Stacks truth = Viewed(windows.stacks, view);
    for (const Profile& profile :
         {MakeProfile(truth), Must(ApplyView(windows.sum, windows.view.Rest()))}) {
      const Result<Top> top = ComputeTopOfApplied(profile, {}, {.function = "b"});
      if (!top) RC_ASSERT(WeightOf(TopOf(profile), "b").second == 0);
      if (!top) continue;
      const FunctionCalls& calls = *top->calls;
      if (profile.dropped.empty()) RC_ASSERT(calls.uncertainty == 0);
      const auto check = [&](const auto& rows, const std::string& name, const std::string& call) {
        const int64_t shown = WeightOf({.functions = rows}, name).second;
        const int64_t weight = Sum(
            Only(truth, [&](auto& stack) { return stack.path.find(call) != std::string::npos; }));
        RC_ASSERT(shown <= weight && weight <= shown + calls.uncertainty);
      };
      for (const std::string name : {"a", "c", "d"}) {
        check(calls.callers, name, name + ";b");
        check(calls.callees, name, "b;" + name);
      }
    }
  });
}

TEST_CASE("a regex that no hidden function matches leaves the table of a cut tree exact") {
  const Profile cut = Truncate(MakeProfile({{"m;big", 90}, {"m;u", 3}, {"m;v", 2}}), 3);
  CHECK(TopOf(cut, {.ignore = "big"}).exact);
  CHECK(TopOf(cut, {.focus = "big"}).exact);
  CHECK(TopOf(cut, {.hide = "big"}).exact);
  const Top hidden = TopOf(cut, {.focus = "u"});
  CHECK(hidden.total == 0);
  CHECK(hidden.uncertainty == 3);
  CHECK(Folded(cut, {.invert = true}) == "[other] 5\nbig;m 90\n");
}

TEST_CASE("a call site's callers allow for a hidden function of the same name and another kind") {
  Profile whole = MakeProfile({{"m;f", 90}, {"m;twin", 4}, {"m;u", 3}});
  *std::ranges::find(whole.functions, "twin", &Function::name) = {"f", FrameKind::kKernel};
  const Cut cut{{}, Truncate(whole, 3)};
  const View view{.call_site = {"m", "f"}};
  NodeBounds bounds;
  bounds.Add(cut.profile, {&cut, 1}, 0);
  const BoundedTree bounded =
      Must(BoundTree(Filter(cut.profile, {}, view.call_site), std::move(bounds), view));
  CHECK(bounded.shown.Total() == 90);
  CHECK(bounded.slack == std::vector<int64_t>{4, 4, 0});
}

TEST_CASE("a bad or idle regex, an unclear function and a huge inversion are each explained") {
  const Profile profile = DetailedProfile();
  CHECK_THAT(MustFail(View::Parse({.hide = "f("})), Has("--hide") && Has("not a valid regex"));
  CHECK_THAT(ViewWarnings(profile, Must(View::Parse({.focus = "serv", .ignore = "zz"}))).at(0),
             Has("ignore regex \"zz\" matches no function"));
  CHECK(TopOf(profile, {.focus = R"(_\[k\]$)"}).total == 250'000'000);
  const auto find = [&](const char* name) {
    return ComputeTopOfApplied(profile, {}, {.function = name});
  };
  CHECK(Must(find("main")).calls->function.name == "main");
  CHECK(Must(find("has.$")).calls->callers.at(0).name == "serve");
  CHECK_THAT(MustFail(find("mai")), Has("2 functions") && Has("main.worker"));
  CHECK_THAT(MustFail(find("SERVE")), Has("similar are \"serve\""));
  CHECK_THAT(MustFail(ApplyView(profile, {.invert = true, .max_inverted_nodes = 3})),
             Has("limit of 3 nodes"));
}

TEST_CASE("a long name loses its arguments before it loses its middle") {
  const std::string name = "std::map<std::pair<int, long>, Value>::find(Key const&)";
  CHECK(ShortName(name, 60) == name);
  CHECK(ShortName(name, 50) == "std::map<std::pair<...>, Value>::find(Key const&)");
  CHECK(ShortName(name, 30) == "std::map<...>::find(...)");
  CHECK(ShortName("ééééééééééééxyz", 9) == "éé...éxyz");
}

}  // namespace
}  // namespace sonde
