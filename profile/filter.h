// Keeps the stacks that a selector and a call site pick. Pure functions.
#pragma once

#include "profile/profile.h"
#include "profile/selector.h"
#include "profile/view.h"

namespace sonde {

// Whether `name`, from a call site, means `function`. It may be spelt as in folded output, so that
// a line of that can be pasted.
bool IsCalled(const Function& function, std::string_view name);

// The reverse of ParseCallSite.
std::string FormatCallSite(const CallSite& call_site);

// Stacks keep their whole path from the root. What a cut dropped stays exact if the filter takes
// all of it or none, and otherwise becomes a bound.
Profile Filter(const Profile& profile, const Selector& where, const CallSite& call_site);

}  // namespace sonde
