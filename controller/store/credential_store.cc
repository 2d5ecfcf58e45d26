#include "controller/store/credential_store.h"

#include <array>

#include "controller/store/enum_names.h"

namespace sonde {

constexpr std::array<std::string_view, 4> kRoles = {"agent", "viewer", "operator", "admin"};

std::string_view NameOf(Role role) { return kRoles.at(static_cast<size_t>(role)); }

std::optional<Role> ParseRole(std::string_view name) { return Named<Role>(kRoles, name); }

}  // namespace sonde
