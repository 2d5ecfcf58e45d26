#include "profile/groups.h"

#include <map>

namespace sonde {

Groups::Groups(const Profile& profile, const std::vector<std::string>& keys) {
  std::map<std::vector<std::string_view>, uint32_t> index;
  std::vector<std::string_view> row;
  for (const Labels& labels : profile.label_sets) {
    row.clear();
    for (const std::string& key : keys) row.push_back(LabelValue(labels, key));
    const auto [entry, added] = index.try_emplace(row, values.size());
    if (added) values.push_back(row);
    group_of_label_set.push_back(entry->second);
  }
}

}  // namespace sonde
