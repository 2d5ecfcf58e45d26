// Which part of a profile to show, and how. Pure functions; any thread may call them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "profile/name_pattern.h"
#include "profile/profile.h"
#include "profile/selector.h"

namespace sonde {

// Function names from the root down.
using CallSite = std::vector<std::string>;

// Reads "a;b;c", in which `\;` is a literal `;`.
Result<CallSite> ParseCallSite(std::string_view text);

// A view as flags or query parameters give it.
struct ViewText {
  std::optional<std::string> where;
  std::optional<std::string> by;
  std::optional<std::string> call_site;
  std::optional<std::string> max_nodes;
  std::optional<std::string> value;
  std::optional<std::string> focus;
  std::optional<std::string> ignore;
  std::optional<std::string> hide;
  bool invert = false;

  bool operator==(const ViewText&) const = default;
};

struct View {
  Selector where;
  std::vector<std::string> by;
  CallSite call_site;
  size_t max_nodes = 0;  // 0 keeps all.
  std::string value;     // Empty for the profile's default.
  NamePattern focus;
  NamePattern ignore;
  NamePattern hide;
  bool invert = false;
  size_t max_inverted_nodes = 64'000'000;  // Inverting can square a tree's size.

  // Errors are ErrorKind::kInvalid. They put `prefix` before the name of a parameter.
  static Result<View> Parse(const ViewText& text, std::string_view prefix = "--");

  bool HasPatterns() const { return !focus.empty() || !ignore.empty() || !hide.empty(); }

  // What is left to apply to a profile that `where` and `call_site` have filtered.
  View Rest() const;

  // For weights by function, which come from a tree that is neither inverted nor cut.
  View ForTables() const;
};

// In this order: makes `value` the default; keeps the stacks that match `where`, `call_site`,
// `focus` and `ignore`; takes out the frames of `hide`; inverts; and cuts to `max_nodes`. All
// labels stay: `by` is for the writers. Fails for an unknown value, or an inverted tree past its
// limit.
Result<Profile> ApplyView(const Profile& profile, const View& view);

// A sentence for each reason why `view` may not show what its author meant, such as a key that no
// sample has.
std::vector<std::string> ViewWarnings(const Profile& profile, const View& view);

// A sentence for when the filters of `view` have left no sample.
std::string EmptyViewWarning(const View& view);

}  // namespace sonde
