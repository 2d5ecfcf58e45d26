#include "profile/view.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "profile/filter.h"
#include "profile/truncate.h"
#include "profile/value_text.h"

namespace sonde {
namespace {

constexpr size_t kMaxGroupKeys = 64;

Result<std::vector<std::string>> ParseKeys(std::string_view text) {
  std::vector<std::string> keys;
  for (const std::string_view part : Split(text, ',')) {
    const std::string_view key = Trim(part);
    if (key.empty() || keys.size() == kMaxGroupKeys) {
      return Fail(ErrorKind::kInvalid,
                  "cannot group by {}: expected 1 to {} label keys with commas between",
                  Quote(text), kMaxGroupKeys);
    }
    if (std::ranges::find(keys, key) == keys.end()) keys.emplace_back(key);
  }
  return keys;
}

}  // namespace

Result<CallSite> ParseCallSite(std::string_view text) {
  CallSite names(1);
  for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(1)) {
    if (rest.front() == ';') {
      names.emplace_back();
      continue;
    }
    if (rest.starts_with("\\;")) rest.remove_prefix(1);
    names.back() += rest.front();
  }
  if (std::ranges::find(names, "") == names.end()) return names;
  return Fail(ErrorKind::kInvalid,
              "invalid call site {}: expected function names from the root, as in 'main;run'",
              Quote(text));
}

Result<View> View::Parse(const ViewText& text) {
  View view;
  if (text.where) {
    SONDE_ASSIGN(view.where, Selector::Parse(*text.where));
  }
  if (text.by) {
    SONDE_ASSIGN(view.by, ParseKeys(*text.by));
  }
  if (text.call_site) {
    SONDE_ASSIGN(view.call_site, ParseCallSite(*text.call_site));
  }
  if (text.max_nodes) {
    view.max_nodes = ParseInteger<uint32_t>(*text.max_nodes).value_or(0);
    if (view.max_nodes == 0) {
      return Fail(ErrorKind::kInvalid, "the node limit must be a whole number from 1 to {}, not {}",
                  UINT32_MAX, Quote(*text.max_nodes));
    }
  }
  view.value = text.value.value_or("");
  return view;
}

Result<Profile> ApplyView(const Profile& profile, const View& view) {
  size_t value = profile.default_value;
  if (!view.value.empty()) {
    SONDE_ASSIGN(value, profile.FindValue(view.value));
  }
  const bool filters = !view.where.MatchesEverything() || !view.call_site.empty();
  Profile shown = filters ? Filter(profile, view.where, view.call_site) : profile;
  shown.default_value = value;
  shown.quality.truncated = shown.TruncatedWeight();
  if (view.max_nodes != 0) return Truncate(shown, view.max_nodes);
  return shown;
}

std::vector<std::string> ViewWarnings(const Profile& profile, const View& view) {
  constexpr size_t kKeysShown = 20;
  if (profile.stacks.empty()) return {};
  std::set<std::string_view> present;
  for (const Labels& labels : profile.label_sets) {
    for (const auto& [key, value] : labels) present.insert(key);
  }
  std::vector<std::string> wanted = view.where.Keys();
  wanted.insert(wanted.end(), view.by.begin(), view.by.end());
  std::set<std::string_view> missing;
  for (const std::string& key : wanted) {
    if (!present.contains(key)) missing.insert(key);
  }
  if (missing.empty()) return {};

  const bool many = present.size() > kKeysShown;
  if (many) present.erase(std::next(present.begin(), kKeysShown), present.end());
  return {fmt::format("no sample has the label {}; the profile has {}{}", CommaList(missing, Quote),
                      present.empty() ? "no labels" : CommaList(present, Printable),
                      many ? " and more" : "")};
}

}  // namespace sonde
