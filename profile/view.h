// Which part of a profile to show, and how. Pure functions; any thread may call them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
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
};

struct View {
  Selector where;
  std::vector<std::string> by;
  CallSite call_site;
  size_t max_nodes = 0;  // 0 keeps all.
  std::string value;     // Empty for the profile's default.

  // Errors are ErrorKind::kInvalid.
  static Result<View> Parse(const ViewText& text);
};

// Makes `value` the default, keeps the stacks that match `where` and start with `call_site`, and
// then cuts to `max_nodes`. All labels stay: `by` is for the writers. Fails for an unknown value.
Result<Profile> ApplyView(const Profile& profile, const View& view);

// A sentence for each reason why `view` may not show what its author meant, such as a key that no
// sample has.
std::vector<std::string> ViewWarnings(const Profile& profile, const View& view);

}  // namespace sonde
