#include "profile/label_table.h"

#include <map>
#include <unordered_set>

#include "base/text.h"

namespace sonde {

LabelTable::LabelTable(size_t limit) : limit_(limit) { Intern({}); }

LabelSetId LabelTable::Index(const Labels& labels, size_t next) {
  uint64_t hash = 0;
  for (const auto& [key, value] : labels) hash = HashOf(hash, key, value);
  return index_.FindOrAdd(hash, next, [&](uint32_t id) { return sets_[id] == labels; });
}

LabelSetId LabelTable::Intern(const Labels& labels) {
  const Labels folded = notes_.empty() ? Labels() : Folded(labels);
  const Labels& wanted = notes_.empty() ? labels : folded;
  const LabelSetId id = Index(wanted, sets_.size());
  if (id < sets_.size()) return id;
  sets_.push_back(wanted);
  while (limit_ != 0 && index_.size() - 1 > limit_ && FoldMostVaried()) {
    index_ = {};
    for (size_t set = 0; set < sets_.size(); ++set) {
      sets_[set] = Folded(std::move(sets_[set]));
      Index(sets_[set], set);
    }
  }
  return id;
}

bool LabelTable::FoldMostVaried() {
  std::map<std::string_view, std::unordered_set<std::string_view>> values;
  for (const Labels& labels : sets_) {
    for (const auto& [key, value] : labels) values[key].insert(value);
  }
  std::string_view varied;
  size_t variety = 1;
  size_t program_keys = 0;
  for (const auto& [key, seen] : values) {
    program_keys += IsBuiltInLabel(key) ? 0 : 1;
    if (seen.size() <= variety) continue;
    varied = key;
    variety = seen.size();
  }
  // A program that puts ids in its keys varies those, and folding values would not help.
  const bool keys_vary_most = variety == 1 || (program_keys > kMaxLabels && program_keys > variety);
  if (keys_vary_most && !program_keys_folded_) {
    program_keys_folded_ = true;
    notes_.insert(fmt::format("more than {} label sets in a window: the program's keys became {}",
                              limit_, kOverflowLabel));
    return true;
  }
  if (variety == 1) return false;
  folded_keys_.emplace(varied);
  notes_.insert(fmt::format("more than {} label sets in a window: the values of {} became {}",
                            limit_, Quote(varied), kOverflowLabel));
  return true;
}

Labels LabelTable::Folded(Labels labels) const {
  const auto from_program = [](const auto& label) { return !IsBuiltInLabel(label.first); };
  if (program_keys_folded_ && std::erase_if(labels, from_program) > 0) {
    labels.emplace(kOverflowLabel, kOverflowLabel);
  }
  for (auto& [key, value] : labels) {
    if (folded_keys_.contains(key)) value = kOverflowLabel;
  }
  return labels;
}

}  // namespace sonde
