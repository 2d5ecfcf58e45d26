// Puts several cuts of one window together. Pure functions; any thread may call them.
#pragma once

#include <span>

#include "base/result.h"
#include "profile/profile.h"
#include "profile/view.h"

namespace sonde {

// The stacks of a window that start with `call_site`, as Filter keeps and Truncate cuts them. The
// first cut of a window has no call site; the others are its refinements.
struct Cut {
  CallSite call_site;
  Profile profile;
};

// Whether `refinement` can come from the window of which `first` is the first cut. Errors are
// ErrorKind::kInvalid.
Status CheckRefinement(const Profile& first, const Cut& refinement);

// The tree with every node that any of `cuts` has, in whatever order the refinements follow the
// first. Weight only moves from [other] to the nodes that it belongs to, so the totals of each
// label set and each function stay as they were. Fails if the cuts contradict each other.
//
// For a caller who wants only the stacks under `wanted`, others may be left out: a refinement that
// holds all of those then stands for the window, and its function table is exact for its call site.
Result<Profile> Graft(std::span<const Cut> cuts, const CallSite& wanted = {});

}  // namespace sonde
