// Fetches a merged profile from the controller. For the main thread.
#pragma once

#include <string>

#include "cli/api_client.h"
#include "cli/output.h"
#include "profile/profile.h"

namespace sonde {

struct FetchedProfile {
  Profile profile;
  bool complete = false;  // If not, its notes say what it lacks.
};

// `path` is a route for a profile, with a query. The controller applies the filters of `view`, and
// the rest is for the caller. Waits for a while if the controller is busy.
Result<FetchedProfile> FetchProfile(const ApiClient& api, const std::string& path,
                                    const View& view);

// The same, written to `output`. Tells whether it is complete.
Result<bool> DownloadProfile(const ApiClient& api, const std::string& path, const Output& output,
                             const std::string& title);

}  // namespace sonde
