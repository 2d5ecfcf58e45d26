// Applies the regexes of a view: focus, ignore and hide. A pure function.
#pragma once

#include "profile/profile.h"
#include "profile/view.h"

namespace sonde {

struct Sifted {
  // Only stacks that surely pass, so every weight is a lower bound. Profile::dropped covers the
  // rest, also for the total.
  Profile kept;
  // The stacks that end in an [other] of which any part may pass, depending on what it hides.
  Profile undecided;
};

// `focus` and `ignore` see the frames that `hide` takes out.
Sifted Sift(Profile profile, const View& view);

}  // namespace sonde
