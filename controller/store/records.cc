#include "controller/store/records.h"

#include <algorithm>
#include <array>

namespace sonde {
namespace {

// In the order of their enums.
constexpr std::array<std::string_view, 4> kRoles = {"agent", "viewer", "operator", "admin"};
constexpr std::array<std::string_view, 8> kRunStates = {
    "pending", "running", "uploading", "done", "cancelled", "skipped", "failed", "expired"};

template <typename Enum>
std::optional<Enum> Named(const auto& names, std::string_view name) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

std::string_view NameOf(Role role) { return kRoles.at(static_cast<size_t>(role)); }
std::string_view NameOf(RunState state) { return kRunStates.at(static_cast<size_t>(state)); }

std::optional<Role> ParseRole(std::string_view name) { return Named<Role>(kRoles, name); }

std::optional<RunState> ParseRunState(std::string_view name) {
  return Named<RunState>(kRunStates, name);
}

}  // namespace sonde
