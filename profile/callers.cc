#include "profile/callers.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "profile/function_tree.h"
#include "profile/saturating.h"

namespace sonde {
namespace {

using Rows = std::vector<const TopFunction*>;

template <typename Test>
Rows RowsWhere(const TopTable& table, Test test) {
  Rows rows;
  for (const TopFunction& row : table.functions) {
    if (row.kind != FrameKind::kOther && test(row)) rows.push_back(&row);
  }
  std::ranges::stable_sort(rows, std::greater<>(), &TopFunction::total);
  return rows;
}

std::string Listed(const Rows& rows) {
  constexpr size_t kListed = 10;
  constexpr size_t kLongestName = 1000;
  std::string list;
  for (const TopFunction* row : std::span(rows).first(std::min(rows.size(), kListed))) {
    list += fmt::format("{}\"{}\"", list.empty() ? "" : ", ",
                        Printable(ClipUtf8(MarkedName(row->name, row->kind), kLongestName)));
  }
  return rows.size() > kListed ? fmt::format("{} and {} more", list, rows.size() - kListed) : list;
}

Result<const TopFunction*> Choose(const TopTable& table, const std::string& wanted) {
  // Of functions that differ only in kind, the heaviest.
  Rows rows = RowsWhere(table, [&](auto& row) { return MarkedName(row.name, row.kind) == wanted; });
  if (rows.empty()) rows = RowsWhere(table, [&](auto& row) { return row.name == wanted; });
  if (!rows.empty()) return rows.front();

  const Result<NamePattern> pattern = NamePattern::Compile(wanted);
  if (pattern) {
    rows = RowsWhere(table, [&](auto& row) { return pattern->Matches({row.name, row.kind}); });
  }
  if (rows.size() == 1) return rows.front();
  if (rows.size() > 1) {
    return Fail(ErrorKind::kInvalid, "{} matches {} functions; name one of {}", Quote(wanted),
                rows.size(), Listed(rows));
  }
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  rows = RowsWhere(table, [&](auto& row) {
    const auto same = [&](char a, char b) { return lower(a) == lower(b); };
    return std::search(row.name.begin(), row.name.end(), wanted.begin(), wanted.end(), same) !=
           row.name.end();
  });
  const bool similar = !rows.empty();
  if (!similar) rows = RowsWhere(table, [](auto&) { return true; });
  return Fail(ErrorKind::kInvalid, "no function in this view is called or matches {}{}; {} {}",
              Quote(wanted), pattern ? "" : ", which is not a valid regex",
              similar ? "similar are" : "the heaviest are", rows.empty() ? "none" : Listed(rows));
}

// The weight of the stacks in which a function is on one side of the chosen one.
class Neighbours {
 public:
  // Calls nest in preorder, so one that comes before the end of the last is recursion.
  void Add(FunctionId function, PathId path, PathId end, int64_t weight) {
    Entry& entry = entries_[function];
    if (path < entry.end) return;
    entry = {entry.weight + weight, end};
  }

  std::vector<TopFunction> Finish(const Profile& profile) const {
    std::vector<TopFunction> rows;
    for (const auto& [id, entry] : entries_) {
      const Function& function = profile.functions[id];
      if (entry.weight > 0) rows.push_back({function.name, function.kind, 0, entry.weight});
    }
    std::ranges::sort(rows, [](const TopFunction& a, const TopFunction& b) {
      return std::tie(b.total, a.name, a.kind) < std::tie(a.total, b.name, b.kind);
    });
    return rows;
  }

 private:
  struct Entry {
    int64_t weight = 0;
    PathId end = 0;
  };
  std::map<FunctionId, Entry> entries_;
};

}  // namespace

Result<FunctionCalls> FindCalls(const Profile& profile, const TopTable& table,
                                const std::string& wanted) {
  SONDE_ASSIGN(const TopFunction* chosen, Choose(table, wanted));
  const FunctionTree tree(profile);
  const PathWeights weights = WeighPaths(profile, tree);
  const auto is_chosen = [&](PathId path) {
    if (path == kRootPath) return false;
    const Function& function = profile.functions[tree.paths[path].function];
    return function.kind == chosen->kind && function.name == chosen->name;
  };
  std::vector<PathId> sizes(tree.paths.size(), 1);
  for (size_t path = sizes.size() - 1; path > 0; --path) {
    sizes[tree.paths[path].parent] += sizes[path];
  }

  Neighbours callers;
  Neighbours callees;
  // The weight of its stacks of which a part is under [other], where any call may be.
  int64_t cut = chosen->total;
  PathId inside_until = 0;
  for (PathId path = 1; path < sizes.size(); ++path) {
    const auto& [parent, function, is_other, recursive] = tree.paths[path];
    const int64_t total = weights.total[path * weights.width + profile.default_value];
    const PathId end = path + sizes[path];
    if (is_other && path < inside_until) cut += total;
    if (is_chosen(path) == is_chosen(parent)) continue;
    if (is_chosen(parent)) {
      callees.Add(function, path, end, total);
      continue;
    }
    if (parent != kRootPath) callers.Add(tree.paths[parent].function, path, end, total);
    if (recursive) continue;
    cut -= total;
    inside_until = end;
  }
  AddSaturating(cut, table.uncertainty);
  return FunctionCalls{*chosen, cut, callers.Finish(profile), callees.Finish(profile)};
}

}  // namespace sonde
