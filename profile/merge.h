// Adds profiles up, one at a time, holding only the sum. One thread at a time.
#pragma once

#include <memory>

#include "base/result.h"
#include "profile/profile.h"

namespace sonde {

struct MergeOptions {
  Labels labels;            // Put on every sample, as by WithExtraLabels.
  bool superseded = false;  // A later window of the same run follows, so snapshots do not count.
};

class ProfileMerger {
 public:
  ProfileMerger();
  ProfileMerger(ProfileMerger&&) noexcept;
  ProfileMerger& operator=(ProfileMerger&&) noexcept;
  ~ProfileMerger();

  // Columns are matched by name, and the first profile's default value is the sum's. Refuses, and
  // changes nothing, if `profile` lacks that value, has a column in another unit, or would make a
  // sum overflow. Any other column that some profiles lack is zero for them, and a note says so.
  Status Add(const Profile& profile, const MergeOptions& options = {});

  // Roughly the memory that it holds.
  size_t Bytes() const;

  // An empty CPU profile if nothing was added.
  Profile Finish() &&;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sonde
