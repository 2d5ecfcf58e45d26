// Interns label sets, and keeps their number under a limit. One thread at a time.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "profile/id_index.h"
#include "profile/profile.h"

namespace sonde {

class LabelTable {
 public:
  // A `limit` of 0 is none. The empty set does not count.
  explicit LabelTable(size_t limit);

  // An id stays valid when its set is folded, so afterwards several ids may name equal sets.
  LabelSetId Intern(const Labels& labels);

  // One for each thing that was folded.
  const std::set<std::string>& notes() const { return notes_; }

  std::vector<Labels> Take() && { return std::move(sets_); }

 private:
  bool FoldMostVaried();
  Labels Folded(Labels labels) const;
  LabelSetId Index(const Labels& labels, size_t next);

  size_t limit_;
  std::vector<Labels> sets_;
  IdIndex index_;
  std::set<std::string, std::less<>> folded_keys_;
  bool program_keys_folded_ = false;
  std::set<std::string> notes_;
};

}  // namespace sonde
