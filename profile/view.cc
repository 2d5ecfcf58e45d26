#include "profile/view.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "profile/filter.h"
#include "profile/invert.h"
#include "profile/sift.h"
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

std::vector<std::string> KeyWarnings(const Profile& profile, const View& view) {
  constexpr size_t kKeysShown = 20;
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

Result<View> View::Parse(const ViewText& text, std::string_view prefix) {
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
  const auto compile = [&](std::string_view name, const std::optional<std::string>& regex) {
    return NamePattern::Compile(regex.value_or("")).Within(fmt::format("{}{}", prefix, name));
  };
  SONDE_ASSIGN(view.focus, compile("focus", text.focus));
  SONDE_ASSIGN(view.ignore, compile("ignore", text.ignore));
  SONDE_ASSIGN(view.hide, compile("hide", text.hide));
  view.invert = text.invert;
  return view;
}

View View::Rest() const {
  View rest = *this;
  rest.where = {};
  rest.call_site.clear();
  return rest;
}

View View::ForTables() const {
  View upright = *this;
  upright.invert = false;
  upright.max_nodes = 0;
  return upright;
}

Result<Profile> ApplyView(const Profile& profile, const View& view) {
  size_t value = profile.default_value;
  if (!view.value.empty()) {
    SONDE_ASSIGN(value, profile.FindValue(view.value));
  }
  const bool filters = !view.where.MatchesEverything() || !view.call_site.empty();
  Profile shown = filters ? Filter(profile, view.where, view.call_site) : profile;
  shown.default_value = value;
  if (view.HasPatterns()) shown = Sift(std::move(shown), view).kept;
  if (view.invert) {
    SONDE_ASSIGN(shown, Invert(std::move(shown), view.max_inverted_nodes));
  }
  shown.quality.truncated = shown.TruncatedWeight();
  if (view.max_nodes != 0) return Truncate(shown, view.max_nodes);
  return shown;
}

std::vector<std::string> ViewWarnings(const Profile& profile, const View& view) {
  if (profile.stacks.empty()) return {};
  std::vector<std::string> warnings = KeyWarnings(profile, view);
  for (const auto& [name, pattern] :
       {std::pair("focus", &view.focus), std::pair("ignore", &view.ignore),
        std::pair("hide", &view.hide)}) {
    const auto matches = [regex = pattern](const Function& one) { return regex->Matches(one); };
    if (pattern->empty() || std::ranges::any_of(profile.functions, matches)) continue;
    warnings.push_back(
        fmt::format("the {} regex {} matches no function", name, Quote(pattern->text())));
  }
  return warnings;
}

std::string EmptyViewWarning(const View& view) {
  if (!view.focus.empty() || !view.ignore.empty()) return "no sample passes all the filters";
  return view.call_site.empty()
             ? "no sample matches --where"
             : "no sample matches; a call site lists every function from the root";
}

}  // namespace sonde
