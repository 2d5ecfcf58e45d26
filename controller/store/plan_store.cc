#include "controller/store/plan_store.h"

#include <array>

namespace sonde {

std::string_view NameOf(PlanStanding standing) {
  constexpr std::array<std::string_view, 3> kNames = {"active", "paused", "deleted"};
  return kNames.at(static_cast<size_t>(standing));
}

}  // namespace sonde
