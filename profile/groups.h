// Sorts label sets into the groups of a view's `by`. Immutable once built.
#pragma once

#include <string>
#include <vector>

#include "profile/profile.h"

namespace sonde {

struct Groups {
  // Without keys there is one group, of everything.
  Groups(const Profile& profile, const std::vector<std::string>& keys);

  std::vector<std::vector<std::string_view>>
      values;  // By group, then key. They point into `profile`.
  std::vector<uint32_t> group_of_label_set;
};

}  // namespace sonde
