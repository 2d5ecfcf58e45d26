#include "profile/bounds.h"

#include <algorithm>
#include <map>

#include "profile/filter.h"
#include "profile/id_index.h"

namespace sonde {
namespace {

constexpr int64_t kUnlimited = INT64_MAX;
constexpr size_t kOffPath = SIZE_MAX;

// A function path. Parents come first, and entry 0 is the root.
struct Link {
  uint32_t parent = 0;
  FunctionId function = 0;
};

// Of the tree of all windows. Each amount is a sum, over the windows that have this path, of a
// difference from what that window may hide beneath the parent. The other windows hide as much here
// as they do beneath the parent, so they need no entry.
struct Difference {
  int64_t own = 0;      // In what this path may lack.
  int64_t beneath = 0;  // In what a path beneath it may lack, which the window does not have.
};

// A path in one window.
struct Local {
  int64_t total = 0;
  int64_t other = 0;              // The [other] in which its missing descendants would be.
  int64_t heaviest = kUnlimited;  // Of a path here or beneath that no cut has whole.
  int64_t beneath = 0;
  bool whole = false;  // A refinement gives the callers of its call site only a part of theirs.
};

// How a call site lies in a tree.
struct Match {
  std::vector<size_t> depths;  // For each path, how many names it has matched, or kOffPath.
  std::vector<uint32_t> ends;  // The paths that lead towards it, and have no child that does.
};

Match MatchPaths(const std::vector<Link>& links, const std::vector<Function>& functions,
                 const CallSite& call_site) {
  Match match{.depths = std::vector<size_t>(links.size())};
  std::vector<bool> continued(links.size());
  for (size_t path = 1; path < links.size(); ++path) {
    const auto [parent, function] = links[path];
    size_t depth = match.depths[parent];
    if (depth < call_site.size()) {
      depth = IsCalled(functions[function], call_site[depth]) ? depth + 1 : kOffPath;
      if (depth != kOffPath) continued[parent] = true;
    }
    match.depths[path] = depth;
  }
  for (uint32_t path = 0; path < links.size(); ++path) {
    if (match.depths[path] < call_site.size() && !continued[path]) match.ends.push_back(path);
  }
  return match;
}

std::string_view WithoutKernelMark(std::string_view name) {
  if (name.ends_with("_[k]")) name.remove_suffix(4);
  return name;
}

// Whether a path can lie under both.
bool MayOverlap(const CallSite& a, const CallSite& b) {
  const auto [in_a, in_b] = std::ranges::mismatch(a, b, {}, WithoutKernelMark, WithoutKernelMark);
  return in_a == a.end() || in_b == b.end();
}

int64_t HeaviestDropped(const Profile& cut, size_t value) {
  if (cut.dropped.empty()) return kUnlimited;  // If it has an [other], nothing is known of that.
  int64_t sum = 0;
  for (const Dropped& part : cut.dropped) sum += std::min(part.heaviest[value], kUnlimited - sum);
  return sum;
}

// Interns function paths.
class PathTable {
 public:
  uint32_t Child(uint32_t parent, FunctionId function) {
    const uint32_t id = index_.FindOrAdd(HashOf(parent, function), links_.size(), [&](uint32_t i) {
      return links_[i].parent == parent && links_[i].function == function;
    });
    if (id == links_.size()) links_.push_back({parent, function});
    return id;
  }

  const std::vector<Link>& links() const { return links_; }

 private:
  std::vector<Link> links_ = std::vector<Link>(1);
  IdIndex index_;
};

}  // namespace

struct NodeBounds::State {
  FunctionId Intern(const Function& function) {
    const FunctionId id = function_index.FindOrAdd(
        HashOf(function.name, static_cast<uint64_t>(function.kind)), functions.size(),
        [&](uint32_t i) {
          return functions[i].kind == function.kind && functions[i].name == function.name;
        });
    if (id == functions.size()) {
      functions.push_back(function);
      name_bytes += sizeof(Function) + function.name.size();
    }
    return id;
  }

  // The path of each node. That of an [other] is its parent's.
  std::vector<uint32_t> Place(const Profile& profile, PathTable& table) {
    std::vector<FunctionId> ids;
    ids.reserve(profile.functions.size());
    for (const Function& function : profile.functions) ids.push_back(Intern(function));
    std::vector<uint32_t> places(profile.nodes.size());
    for (NodeId node = 1; node < places.size(); ++node) {
      const auto [parent, frame] = profile.nodes[node];
      places[node] = profile.IsOther(node)
                         ? places[parent]
                         : table.Child(places[parent], ids[profile.frames[frame].function]);
    }
    return places;
  }

  // Returns where each of a window's paths is in the tree of all.
  std::vector<uint32_t> Accumulate(const std::vector<Link>& links, std::vector<Local>& locals) {
    for (size_t path = links.size() - 1; path > 0; --path) {
      locals[links[path].parent].total += locals[path].total;
    }
    std::vector<uint32_t> places(links.size());
    locals[0].beneath = std::min(locals[0].other, locals[0].heaviest);
    differences[0].beneath += locals[0].beneath;
    for (size_t path = 1; path < links.size(); ++path) {
      Local& local = locals[path];
      const Local& parent = locals[links[path].parent];
      int64_t lacks = 0;
      if (local.whole) {
        local.beneath = std::min(local.other, local.heaviest);
      } else {
        lacks = std::clamp<int64_t>(local.heaviest - local.total, 0, parent.beneath);
        local.beneath = lacks;
      }
      places[path] = paths.Child(places[links[path].parent], links[path].function);
      differences.resize(paths.links().size());
      differences[places[path]].own += lacks - parent.beneath;
      differences[places[path]].beneath += local.beneath - parent.beneath;
    }
    return places;
  }

  // Gives the call site its paths, even those that no window shows. A name can mean functions of
  // several kinds, and a window that shows one of them may hide another.
  void PlaceCallSite(const CallSite& call_site) {
    std::map<std::string_view, std::vector<FunctionId>> meanings;
    for (const std::string& name : call_site) {
      const auto [entry, is_new] = meanings.try_emplace(name);
      if (!is_new) continue;
      std::vector<FunctionId>& ids = entry->second;
      for (FunctionId id = 0; id < functions.size(); ++id) {
        if (IsCalled(functions[id], name)) ids.push_back(id);
      }
      // A stand-in, of a kind that no real function has.
      if (ids.empty() || has_unlisted) ids.push_back(Intern({name, FrameKind::kOther}));
    }
    const std::vector<size_t> depths = MatchPaths(paths.links(), functions, call_site).depths;
    for (uint32_t path = 0; path < depths.size(); ++path) {
      if (depths[path] >= call_site.size()) continue;
      for (const FunctionId function : meanings[call_site[depths[path]]]) {
        uint32_t end = paths.Child(path, function);
        if (end < depths.size()) continue;
        // The bound of a path that no window has covers all beneath it, so one chain is enough.
        for (size_t depth = depths[path] + 1; depth < call_site.size(); ++depth) {
          end = paths.Child(end, meanings[call_site[depth]].front());
        }
      }
    }
  }

  // A window hides nothing under a call site that its refinement found empty.
  void DiscountAbsences() {
    for (const auto& [call_site, amounts] : absences) {
      const std::vector<Link>& links = paths.links();
      const Match match = MatchPaths(links, functions, call_site);
      for (size_t path = 1; path < links.size(); ++path) {
        if (match.depths[path] != call_site.size()) continue;
        for (uint32_t up = links[path].parent; match.depths[up] < call_site.size();
             up = links[up].parent) {
          if (const auto found = amounts.find(up); found != amounts.end()) {
            differences[path].own -= found->second;
            differences[path].beneath -= found->second;
          }
          if (up == 0) break;
        }
      }
    }
  }

  std::vector<Function> functions;
  IdIndex function_index;
  size_t name_bytes = 0;
  bool has_unlisted = false;  // A cut hid functions that are not in `functions`.
  PathTable paths;
  std::vector<Difference> differences = std::vector<Difference>(1);
  // By call site, and the last path towards it that the windows have: what they hide beneath that.
  // A call site has only names, so it is placed when all functions are known.
  std::map<CallSite, std::map<uint32_t, int64_t>> absences;
};

NodeBounds::NodeBounds() : state_(std::make_unique<State>()) {}
NodeBounds::NodeBounds(NodeBounds&&) noexcept = default;
NodeBounds& NodeBounds::operator=(NodeBounds&&) noexcept = default;
NodeBounds::~NodeBounds() = default;

void NodeBounds::Add(const Profile& window, std::span<const Cut> cuts, size_t value) {
  PathTable table;
  const std::vector<uint32_t> leaves = state_->Place(window, table);
  std::vector<std::vector<uint32_t>> kept;
  for (const Cut& cut : cuts) kept.push_back(state_->Place(cut.profile, table));
  const std::vector<Link>& links = table.links();
  for (const Cut& cut : cuts) {
    for (const Dropped& part : cut.profile.dropped) {
      state_->has_unlisted |= part.remainder[value] > 0;
    }
  }

  std::vector<Local> locals(links.size());
  for (size_t stack = 0; stack < window.stacks.size(); ++stack) {
    const NodeId leaf = window.stacks[stack].leaf;
    locals[leaves[leaf]].total += window.ValuesOf(stack)[value];
    if (window.IsOther(leaf)) locals[leaves[leaf]].other += window.ValuesOf(stack)[value];
  }
  std::multimap<size_t, std::pair<uint32_t, const CallSite*>> absent;  // Shortest first.
  for (size_t i = 0; i < cuts.size(); ++i) {
    const CallSite& call_site = cuts[i].call_site;
    const Match match = MatchPaths(links, state_->functions, call_site);
    const int64_t heaviest = HeaviestDropped(cuts[i].profile, value);
    for (size_t path = 0; path < links.size(); ++path) {
      if (match.depths[path] != call_site.size()) continue;
      locals[path].heaviest = std::min(locals[path].heaviest, heaviest);
    }
    for (const uint32_t path : kept[i])
      locals[path].whole |= match.depths[path] == call_site.size();
    for (const uint32_t end : match.ends) absent.insert({call_site.size(), {end, &call_site}});
  }

  const std::vector<uint32_t> places = state_->Accumulate(links, locals);
  std::vector<std::pair<uint32_t, const CallSite*>> noted;
  for (const auto& [size, absence] : absent) {
    const auto repeats = [&now = absence](const auto& earlier) {
      return earlier.first == now.first && MayOverlap(*earlier.second, *now.second);
    };
    if (std::ranges::any_of(noted, repeats)) continue;
    noted.push_back(absence);
    state_->absences[*absence.second][places[absence.first]] += locals[absence.first].beneath;
  }
}

void NodeBounds::AddFile(const Profile& file, size_t value) {
  for (const Dropped& part : file.dropped) state_->has_unlisted |= part.remainder[value] > 0;
  const std::vector<uint32_t> places = state_->Place(file, state_->paths);
  const std::vector<Link>& links = state_->paths.links();
  state_->differences.resize(links.size());
  std::map<uint32_t, int64_t> others;  // By path, so callers come first.
  for (const uint32_t path : places) others[path] = 0;
  for (size_t stack = 0; stack < file.stacks.size(); ++stack) {
    const NodeId leaf = file.stacks[stack].leaf;
    if (file.IsOther(leaf)) others[places[leaf]] += file.ValuesOf(stack)[value];
  }
  const int64_t heaviest = HeaviestDropped(file, value);
  for (auto& [path, beneath] : others) {
    const int64_t above = path == 0 ? 0 : others.at(links[path].parent);
    beneath = std::min(above + beneath, heaviest);
    state_->differences[path].beneath += beneath - above;
  }
}

size_t NodeBounds::Bytes() const {
  constexpr size_t kIndexed = 24;  // An entry's share of an IdIndex.
  return state_->name_bytes +
         state_->differences.size() * (sizeof(Link) + sizeof(Difference) + kIndexed);
}

std::vector<int64_t> NodeBounds::Slack(const Profile& shown, const FunctionTree& tree,
                                       const CallSite& call_site) && {
  const std::unique_ptr<State> state = std::move(state_);
  const std::vector<uint32_t> places = state->Place(shown, state->paths);
  const std::vector<Link>& links = state->paths.links();
  state->PlaceCallSite(call_site);
  std::vector<Difference>& sums = state->differences;
  sums.resize(links.size());
  state->DiscountAbsences();

  const Match match = MatchPaths(links, state->functions, call_site);
  const auto is_caller = [&](uint32_t path) { return match.depths[path] < call_site.size(); };
  int64_t of_call_site = 0;
  for (uint32_t path = 1; path < links.size(); ++path) {
    sums[path].own += sums[links[path].parent].beneath;
    sums[path].beneath += sums[links[path].parent].beneath;
    if (match.depths[path] == call_site.size() && is_caller(links[path].parent)) {
      of_call_site += std::min(sums[path].own, kUnlimited - of_call_site);
    }
  }
  std::vector<int64_t> slack(tree.paths.size());
  for (NodeId node = 0; node < places.size(); ++node) {
    if (shown.IsOther(node)) continue;
    slack[tree.path_of_node[node]] =
        is_caller(places[node]) ? of_call_site : sums[places[node]].own;
  }
  return slack;
}

}  // namespace sonde
