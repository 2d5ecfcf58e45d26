// The weight that cuts hid, by label set, for working out what a view leaves unknown. One thread at
// a time.
#pragma once

#include <vector>

#include "profile/profile.h"

namespace sonde {

class CutWeight {
 public:
  // Starts empty. Must not outlive `profile`.
  explicit CutWeight(const Profile& profile)
      : profile_(profile), by_label_set_(profile.label_sets.size()) {}

  void Add(size_t stack);

  // Of the stacks that were added, in the label sets of `part`.
  int64_t In(const Dropped& part, size_t value) const;

 private:
  const Profile& profile_;
  std::vector<std::vector<int64_t>> by_label_set_;
};

// Adds a part to Profile::dropped for any [other] of which nothing is recorded there.
void AccountForEveryOther(Profile& profile);

// Leaves `part` with its bounds alone.
void ForgetFunctions(Dropped& part);

}  // namespace sonde
